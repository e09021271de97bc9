function(weft_stock_tool_test name)
  add_test(NAME SaStockTools.${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${ARGN})
  set_tests_properties(SaStockTools.${name} PROPERTIES LABELS sa TIMEOUT 300)
endfunction()

weft_stock_tool_test(SaqueryReadsAsUnderOpenSm saquery)
weft_stock_tool_test(SaqueryReadsAsUnderOpenSmWithTenantsAndQos saquery
  -P ${CMAKE_CURRENT_SOURCE_DIR}/tenants.conf -Q -Y ${CMAKE_CURRENT_SOURCE_DIR}/qos-policy.conf -l 1)
weft_stock_tool_test(OsmtestValidatesInventory osmtest -f v)
weft_stock_tool_test(OsmtestMulticast osmtest -f m)
weft_stock_tool_test(OsmtestQosTables osmtest -f q)
