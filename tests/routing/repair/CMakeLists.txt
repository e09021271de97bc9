weft_test(repair weft::routing)
