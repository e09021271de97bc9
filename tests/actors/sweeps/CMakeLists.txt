weft_test(actors weft::model)
