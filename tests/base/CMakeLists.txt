weft_test(base weft::scratch)
