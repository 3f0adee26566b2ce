# Adds a text file to a target as `const char SYMBOL[]`.
function(longpole_embed target symbol path)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes ${hex})
    set(source ${PROJECT_BINARY_DIR}/embedded/${symbol}.c)
    file(GENERATE OUTPUT ${source} CONTENT "const char ${symbol}[] = {${bytes} 0};\n")
    target_sources(${target} PRIVATE ${source})
endfunction()
