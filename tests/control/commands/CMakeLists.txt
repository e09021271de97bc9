weft_test(control weft::control weft::model weft::scratch)
