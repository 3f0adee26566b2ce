cmake_minimum_required(VERSION 3.16)
project(longpole VERSION 0.1.0 LANGUAGES C)

option(LONGPOLE_TESTS "Build the unit tests (needs cmocka)" OFF)
option(LONGPOLE_WERROR "Make compiler warnings errors" OFF)
option(LONGPOLE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(LONGPOLE_IO_URING "Build the io_uring back end where liburing 2.3 or later is found" ON)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Assertions stay on in a release: stopping is better than reporting a wrong figure.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")

add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wwrite-strings -Wvla -Wformat-security)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
if(LONGPOLE_WERROR)
    add_compile_options(-Werror)
endif()
if(LONGPOLE_SANITIZE)
    add_compile_options(-O1 -fsanitize=address,undefined,float-cast-overflow
                        -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBS REQUIRED IMPORTED_TARGET yaml-0.1 jansson zlib openssl hiredis
                  libpcre2-8 libcurl libarchive libevent_extra libevent_core libxxhash libnghttp2
                  libbrotlidec libzstd
                  luajit sqlite3 libmicrohttpd)
if(LONGPOLE_IO_URING)
    pkg_check_modules(URING IMPORTED_TARGET liburing>=2.3)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/cli/((agent_)?main|allocator)\\.c$")
if(NOT URING_FOUND)
    message(STATUS "Building without io_uring; runs will use epoll and kernel AIO")
    list(FILTER sources EXCLUDE REGEX "/src/engine/io/uring[^/]*\\.c$")
endif()

add_library(longpole_core STATIC ${sources})
# So that the static agent can leave out each function that it does not reach.
target_compile_options(longpole_core PRIVATE -ffunction-sections -fdata-sections)
target_include_directories(longpole_core PUBLIC src)
target_compile_definitions(longpole_core PUBLIC LP_VERSION="${PROJECT_VERSION}")
target_link_libraries(longpole_core PUBLIC PkgConfig::LIBS Threads::Threads m)
if(URING_FOUND)
    target_compile_definitions(longpole_core PUBLIC LP_HAVE_IO_URING)
    target_link_libraries(longpole_core PUBLIC PkgConfig::URING)
endif()

include(cmake/embed.cmake)
longpole_embed(longpole_core lp_html_style src/report/html/style.css)
longpole_embed(longpole_core lp_html_gantt_script src/report/html/gantt.js)
longpole_embed(longpole_core lp_live_page src/web/page/live.html)
longpole_embed(longpole_core lp_live_script src/web/page/live.js)
longpole_embed(longpole_core lp_live_style src/web/page/live.css)
longpole_embed(longpole_core lp_live_openapi schemas/live.openapi.json)
longpole_embed(longpole_core lp_ui_page src/web/ui/page.html)
longpole_embed(longpole_core lp_ui_script src/web/ui/ui.js)
longpole_embed(longpole_core lp_ui_style src/web/ui/ui.css)
longpole_embed(longpole_core lp_ui_openapi schemas/ui.openapi.json)

add_executable(longpole src/cli/main.c)
target_link_libraries(longpole PRIVATE longpole_core ${CMAKE_DL_LIBS})
if(NOT LONGPOLE_SANITIZE) # The sanitizer has an allocator of its own.
    target_sources(longpole PRIVATE src/cli/allocator.c)
endif()

include(GNUInstallDirs)
install(TARGETS longpole)

include(cmake/static_agent.cmake)
include(cmake/install.cmake)

# Under this name the program is `longpole io-tester`.
file(CREATE_LINK longpole ${PROJECT_BINARY_DIR}/io_tester SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/io_tester TYPE BIN)

# For bench/many_agents.py: the real agent, many to a process, with made-up figures for its load.
add_executable(many-agents EXCLUDE_FROM_ALL bench/many_agents.c)
target_link_libraries(many-agents PRIVATE longpole_core)
target_link_options(many-agents PRIVATE LINKER:--wrap=lp_step_run,--wrap=lp_interrupt_simulate)

if(LONGPOLE_TESTS)
    enable_testing()
    add_subdirectory(tests/unit)
    # A second opinion on HTTP replies. Without it, that test skips.
    find_library(HTTP_PARSER http_parser)
    find_path(HTTP_PARSER_FOLDER http_parser.h)
    if(HTTP_PARSER AND HTTP_PARSER_FOLDER)
        target_compile_definitions(workloads_http_protocols_test_parser_oracle PRIVATE HAVE_HTTP_PARSER)
        target_link_libraries(workloads_http_protocols_test_parser_oracle PRIVATE ${HTTP_PARSER})
    endif()
endif()
