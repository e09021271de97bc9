weft_test(model weft::model)
