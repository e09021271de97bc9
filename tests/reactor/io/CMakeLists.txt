weft_test(reactor_io weft::reactor)
