/* What a script finds in its environment: the table `wrk`, and the objects for addresses, threads
 * and statistics. These may raise Lua errors. */
#pragma once

#include <lua.h>

#include "workloads/http/script/script.h"

/* Opens the libraries that the script may have, and sets the global `wrk`. */
void lp_script_api_open(lua_State *lua, const struct lp_script_config *config);
void lp_script_api_push_thread(lua_State *lua, struct lp_script_thread *thread);
/* Borrows the histogram, whose values the script sees in units of `unit`. */
void lp_script_api_push_stats(lua_State *lua, const struct lp_histogram *histogram, uint64_t unit);
/* Whether the error on top of the stack is that of an os.exit() that asked for success. */
bool lp_script_api_is_clean_exit(lua_State *lua);
