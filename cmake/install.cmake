# All that is installed besides the programs. The manual pages and the completions are written by
# the program itself, from the tables that its parsers use.
set(generated ${PROJECT_BINARY_DIR}/share)
if(NOT CMAKE_CROSSCOMPILING)
    add_custom_command(
        OUTPUT ${generated}/_longpole
        COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}/man
        COMMAND longpole help man ${generated}/man
        COMMAND longpole help bash > ${generated}/longpole
        COMMAND longpole help zsh > ${generated}/_longpole
        DEPENDS longpole)
    add_custom_target(manual ALL DEPENDS ${generated}/_longpole)
    # Of the links, only io_tester is installed. A page named fio would replace fio's own.
    foreach(section 1 5)
        install(DIRECTORY ${generated}/man/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section}
                FILES_MATCHING PATTERN longpole*.${section} PATTERN io_tester.${section})
    endforeach()
    set(LONGPOLE_ZSH_DIR ${CMAKE_INSTALL_DATADIR}/zsh/site-functions CACHE STRING
        "Where zsh's completion goes")
    install(FILES ${generated}/longpole
            DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
    install(FILES ${generated}/_longpole DESTINATION ${LONGPOLE_ZSH_DIR})
endif()

install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs examples schemas TYPE DOC USE_SOURCE_PERMISSIONS)
install(FILES packaging/longpole-agent.service TYPE DOC)

# The static agent holds these libraries, so their notices go with it.
if(TARGET longpole-agent)
    foreach(package libc6-dev libevent-dev libhiredis-dev libjansson-dev libluajit-5.1-dev
                    libnghttp2-dev libpcre2-dev libssl-dev liburing-dev libxxhash-dev libyaml-dev zlib1g-dev
                    libbrotli-dev libzstd-dev)
        get_filename_component(notice /usr/share/doc/${package}/copyright REALPATH)
        install(FILES ${notice} DESTINATION ${CMAKE_INSTALL_DOCDIR}/agent-notices
                RENAME ${package}.txt OPTIONAL)
    endforeach()
endif()
