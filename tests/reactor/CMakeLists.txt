weft_test(pipeline weft::model)
