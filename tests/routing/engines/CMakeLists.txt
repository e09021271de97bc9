weft_test(engines weft::routing)
