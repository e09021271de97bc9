weft_test(multicast weft::actors)
