#include "workloads/http/script/api.h"

#include <lauxlib.h>
#include <lualib.h>
#include <math.h>
#include <netdb.h>
#include <poll.h>
#include <stdlib.h>

#include "text/digits.h"

#define ADDRESS "wrk.addr"
#define THREAD "wrk.thread"
#define STATS "wrk.stats"
#define CONFIG "longpole.config"
#define CLEAN_EXIT "longpole.clean_exit"

enum {
    CONNECT_WAIT_MS = 2000,
    COPY_DEPTH_MAX = 100,
    ADDRESSES_MAX = 256,
};

static void *new_object(lua_State *lua, const char *type, size_t size)
{
    void *object = lua_newuserdata(lua, size);
    luaL_setmetatable(lua, type);
    return object;
}

static void set_text(lua_State *lua, const char *key, const char *text)
{
    lua_pushstring(lua, text);
    lua_setfield(lua, -2, key);
}

/* Addresses. */

static void push_address(lua_State *lua, const struct lp_address *address)
{
    *(struct lp_address *)new_object(lua, ADDRESS, sizeof *address) = *address;
}

static const char *refusal_of(lua_State *lua, const struct lp_address *address)
{
    lua_getfield(lua, LUA_REGISTRYINDEX, CONFIG);
    const struct lp_script_config *config = lua_touserdata(lua, -1);
    lua_pop(lua, 1);
    return config->allowed ? lp_ranges_refusal(config->allowed, address) : NULL;
}

static void push_address_text(lua_State *lua, const struct lp_address *address)
{
    char *host = lp_address_format_host(address);
    lua_pushfstring(lua, "%s:%d", host, (int)ntohs(address->v4.sin_port));
    free(host);
}

static int address_text(lua_State *lua)
{
    push_address_text(lua, luaL_checkudata(lua, 1, ADDRESS));
    return 1;
}

static int wrk_lookup(lua_State *lua)
{
    const char *host = luaL_checkstring(lua, 1);
    const char *service = luaL_optstring(lua, 2, NULL);
    struct addrinfo *found = NULL;
    int rc = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (rc != 0)
        return luaL_error(lua, "wrk.lookup: %s: %s", host, gai_strerror(rc));
    lua_newtable(lua);
    int count = 0;
    for (const struct addrinfo *at = found; at && count < ADDRESSES_MAX; at = at->ai_next) {
        struct lp_address address = {.size = at->ai_addrlen};
        memcpy(&address, at->ai_addr, LP_MIN(at->ai_addrlen, sizeof address.v6));
        push_address(lua, &address);
        lua_rawseti(lua, -2, ++count);
    }
    freeaddrinfo(found);
    return 1;
}

static bool takes_connection(const struct lp_address *address)
{
    LP_AUTO(lp_closep) int fd = lp_address_socket(address);
    if (fd < 0 || (connect(fd, &address->any, address->size) < 0 && errno != EINPROGRESS))
        return false;
    struct pollfd wait = {fd, POLLOUT, 0};
    return poll(&wait, 1, CONNECT_WAIT_MS) == 1 && wait.revents == POLLOUT;
}

/* An address that the agent may not load is not even tried. */
static int wrk_connect(lua_State *lua)
{
    const struct lp_address *address = luaL_checkudata(lua, 1, ADDRESS);
    lua_pushboolean(lua, !refusal_of(lua, address) && takes_connection(address));
    return 1;
}

/* wrk.format(). It is in C because most scripts call it for each request. */

enum format_slot {
    METHOD = 1,
    PATH,
    HEADERS,
    BODY,
    HEADER_NAME,
    HEADER_VALUE,
};

/* Its upvalues. The keys are kept there so that no call has to intern them. */
#define WRK lua_upvalueindex(1)
#define BUFFER lua_upvalueindex(2)
#define KEY_OF(slot) lua_upvalueindex(2 + (slot))
#define HOST_KEY lua_upvalueindex(7)
#define LENGTH_KEY lua_upvalueindex(8)

/* From here on, Lua writes a whole number with an exponent. */
#define WHOLE_DIGITS_BELOW 1e14

/* Its memory is the userdata at BUFFER, so that an error leaks nothing. */
struct writer {
    lua_State *lua;
    char *data;
    size_t size, capacity;
};

static inline void put(struct writer *writer, const char *text, size_t size)
{
    if (writer->size + size > writer->capacity) {
        writer->capacity = 2 * (writer->size + size);
        writer->data =
            memcpy(lua_newuserdata(writer->lua, writer->capacity), writer->data, writer->size);
        lua_replace(writer->lua, BUFFER);
    }
    memcpy(writer->data + writer->size, text, size);
    writer->size += size;
}

/* As tostring() would write it. The value itself is left as it is. */
static void put_value(struct writer *writer, int index)
{
    lua_State *lua = writer->lua;
    size_t size = 0;
    int type = lua_type(lua, index);
    if (type == LUA_TSTRING) {
        const char *text = lua_tolstring(lua, index, &size);
        put(writer, text, size);
        return;
    }
    double number = type == LUA_TNUMBER ? lua_tonumber(lua, index) : 0;
    if (number >= 1 && number < WHOLE_DIGITS_BELOW && number == (double)(int64_t)number) {
        char digits[LP_DIGITS_MOST];
        put(writer, digits, (size_t)(lp_digits_put(digits, (int64_t)number) - digits));
        return;
    }
    lua_pushvalue(lua, index);
    if (type != LUA_TNUMBER) {
        lua_getglobal(lua, "tostring");
        lua_insert(lua, -2);
        lua_call(lua, 1, 1);
    }
    const char *text = luaL_checklstring(lua, -1, &size);
    put(writer, text, size);
    lua_pop(lua, 1);
}

/* As in wrk, Host and Content-Length are written into the caller's own table. */
static void complete_headers(lua_State *lua, size_t body_size)
{
    lua_pushvalue(lua, HOST_KEY);
    lua_gettable(lua, HEADERS);
    if (!lua_toboolean(lua, -1)) {
        lua_getfield(lua, WRK, "headers");
        lua_getfield(lua, -1, "Host");
        lua_setfield(lua, HEADERS, "Host");
    }
    lua_pushvalue(lua, LENGTH_KEY);
    if (lua_toboolean(lua, BODY))
        lua_pushnumber(lua, (lua_Number)body_size);
    else
        lua_pushnil(lua);
    lua_settable(lua, HEADERS);
    lua_settop(lua, BODY);
}

static int wrk_format(lua_State *lua)
{
    lua_settop(lua, BODY);
    for (int slot = METHOD; slot <= BODY; slot++) {
        if (!lua_toboolean(lua, slot)) {
            lua_pushvalue(lua, KEY_OF(slot));
            lua_gettable(lua, WRK);
            lua_replace(lua, slot);
        }
    }
    luaL_checktype(lua, HEADERS, LUA_TTABLE);
    size_t body_size = 0;
    const char *body = lua_toboolean(lua, BODY) ? luaL_checklstring(lua, BODY, &body_size) : "";
    complete_headers(lua, body_size);

    struct writer writer = {lua, lua_touserdata(lua, BUFFER), 0, lua_objlen(lua, BUFFER)};
    put_value(&writer, METHOD);
    put(&writer, " ", 1);
    put_value(&writer, PATH);
    put(&writer, " HTTP/1.1\r\n", strlen(" HTTP/1.1\r\n"));
    for (lua_pushnil(lua); lua_next(lua, HEADERS); lua_pop(lua, 1)) {
        put_value(&writer, HEADER_NAME);
        put(&writer, ": ", 2);
        put_value(&writer, HEADER_VALUE);
        put(&writer, "\r\n", 2);
    }
    put(&writer, "\r\n", 2);
    put(&writer, body, body_size);
    lua_pushlstring(lua, writer.data, writer.size);
    return 1;
}

/* Over the table `wrk`, which is on top of the stack. */
static void push_format(lua_State *lua)
{
    static const char *const keys[] = {"method", "path", "headers",
                                       "body",   "Host", "Content-Length"};
    lua_pushvalue(lua, -1);
    lua_newuserdata(lua, 1);
    for (size_t i = 0; i < LP_COUNT(keys); i++)
        lua_pushstring(lua, keys[i]);
    lua_pushcclosure(lua, wrk_format, 2 + LP_COUNT(keys));
}

/* Threads. */

void lp_script_api_push_thread(lua_State *lua, struct lp_script_thread *thread)
{
    *(void **)new_object(lua, THREAD, sizeof(void *)) = thread;
}

static struct lp_script_thread *thread_of(lua_State *lua)
{
    return *(void **)luaL_checkudata(lua, 1, THREAD);
}

/* Pushes on `to` a copy of the value at an absolute index. Gives NULL, or what could not be copied;
 * both stacks then hold leftovers. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded. */
static const char *copy_value(lua_State *from, int index, lua_State *to, int depth)
{
    if (depth > COPY_DEPTH_MAX || !lua_checkstack(from, 3) || !lua_checkstack(to, 3))
        return "table that holds itself, or is nested too deeply,";
    int type = lua_type(from, index);
    if (type == LUA_TNIL) {
        lua_pushnil(to);
    } else if (type == LUA_TBOOLEAN) {
        lua_pushboolean(to, lua_toboolean(from, index));
    } else if (type == LUA_TNUMBER) {
        lua_pushnumber(to, lua_tonumber(from, index));
    } else if (type == LUA_TSTRING) {
        size_t size = 0;
        const char *text = lua_tolstring(from, index, &size);
        lua_pushlstring(to, text, size);
    } else if (type == LUA_TTABLE) {
        lua_newtable(to);
        for (lua_pushnil(from); lua_next(from, index); lua_pop(from, 1)) {
            int top = lua_gettop(from);
            const char *bad = copy_value(from, top - 1, to, depth + 1);
            if (bad || (bad = copy_value(from, top, to, depth + 1)))
                return bad;
            lua_rawset(to, -3);
        }
    } else {
        return lua_typename(from, type);
    }
    return NULL;
}

/* A thread that names itself, even from a coroutine, shares its globals with the caller. */
static bool is_own(lua_State *lua, const struct lp_script_thread *thread)
{
    return lua_topointer(lua, LUA_REGISTRYINDEX) == lua_topointer(thread->lua, LUA_REGISTRYINDEX);
}

/* These use raw access, since an error must not be raised in the other environment. */
static int thread_get(lua_State *lua)
{
    const struct lp_script_thread *thread = thread_of(lua);
    const char *name = luaL_checkstring(lua, 2);
    lua_State *other = is_own(lua, thread) ? lua : thread->lua;
    int top = lua_gettop(other);
    lua_pushstring(other, name);
    lua_rawget(other, LUA_GLOBALSINDEX);
    if (other == lua)
        return 1;
    const char *bad = copy_value(other, top + 1, lua, 0);
    lua_settop(other, top);
    return bad ? luaL_error(lua, "thread:get: a %s cannot pass between threads", bad) : 1;
}

static int thread_set(lua_State *lua)
{
    const struct lp_script_thread *thread = thread_of(lua);
    const char *name = luaL_checkstring(lua, 2);
    lua_settop(lua, 3);
    if (is_own(lua, thread)) {
        lua_rawset(lua, LUA_GLOBALSINDEX);
        return 0;
    }
    int top = lua_gettop(thread->lua);
    lua_pushstring(thread->lua, name);
    const char *bad = copy_value(lua, 3, thread->lua, 0);
    if (!bad)
        lua_rawset(thread->lua, LUA_GLOBALSINDEX);
    lua_settop(thread->lua, top);
    return bad ? luaL_error(lua, "thread:set: a %s cannot pass between threads", bad) : 0;
}

static int thread_stop(lua_State *lua)
{
    thread_of(lua)->stopped = true;
    return 0;
}

static int thread_index(lua_State *lua)
{
    static const luaL_Reg methods[] = {
        {"get", thread_get}, {"set", thread_set}, {"stop", thread_stop}};
    const struct lp_script_thread *thread = thread_of(lua);
    const char *key = luaL_checkstring(lua, 2);
    lua_pushnil(lua);
    if (strcmp(key, "addr") == 0)
        push_address(lua, &thread->address);
    for (size_t i = 0; i < LP_COUNT(methods); i++)
        if (strcmp(key, methods[i].name) == 0)
            lua_pushcfunction(lua, methods[i].func);
    return 1;
}

static int thread_assign(lua_State *lua)
{
    struct lp_script_thread *thread = thread_of(lua);
    const char *key = luaL_checkstring(lua, 2);
    if (strcmp(key, "addr") != 0)
        return luaL_error(lua, "a thread has no field '%s'; use thread:set()", key);
    const struct lp_address *address = luaL_testudata(lua, 3, ADDRESS);
    if (!address)
        return luaL_error(lua, "thread.addr takes an address from wrk.lookup(), not a %s",
                          luaL_typename(lua, 3));
    const struct lp_address *usual = &thread->config->address;
    bool is_usual = address->size == usual->size && memcmp(address, usual, usual->size) == 0;
    const char *refusal = is_usual ? NULL : refusal_of(lua, address);
    if (refusal) {
        push_address_text(lua, address);
        return luaL_error(lua, "thread.addr: %s %s", lua_tostring(lua, -1), refusal);
    }
    thread->address = *address;
    thread->moved = true;
    return 0;
}

/* Statistics. */

struct stats {
    const struct lp_histogram *histogram;
    uint64_t unit;
    size_t count; /* Of distinct values, in whole units. */
    struct {
        uint64_t value, count;
    } values[];
};

/* A slot's highest value may lie above every sample. */
static uint64_t in_units(const struct stats *stats, uint64_t value)
{
    return LP_MIN(value, stats->histogram->max_ns) / stats->unit;
}

void lp_script_api_push_stats(lua_State *lua, const struct lp_histogram *histogram, uint64_t unit)
{
    struct stats *stats =
        new_object(lua, STATS, sizeof *stats + histogram->bin_count * sizeof *stats->values);
    *stats = (struct stats){.histogram = histogram, .unit = unit};
    for (size_t i = 0; i < histogram->bin_count; i++) {
        uint64_t value = in_units(stats, lp_histogram_slot_high(histogram->bins[i].slot));
        if (stats->count == 0 || stats->values[stats->count - 1].value != value) {
            stats->values[stats->count].value = value;
            stats->values[stats->count++].count = 0;
        }
        stats->values[stats->count - 1].count += histogram->bins[i].count;
    }
}

static double mean_of(const struct stats *stats)
{
    return stats->count ? lp_histogram_mean(stats->histogram) / (double)stats->unit : 0;
}

static double deviation_of(const struct stats *stats)
{
    const struct lp_histogram *histogram = stats->histogram;
    if (histogram->count < 2)
        return 0;
    double sum = 0;
    double mean = lp_histogram_mean(histogram);
    for (const struct lp_bin *bin = histogram->bins; bin < histogram->bins + histogram->bin_count;
         bin++) {
        double middle =
            (double)(lp_histogram_slot_low(bin->slot) + lp_histogram_slot_high(bin->slot)) / 2;
        sum += (middle - mean) * (middle - mean) * (double)bin->count;
    }
    return sqrt(sum / (double)(histogram->count - 1)) / (double)stats->unit;
}

static int stats_percentile(lua_State *lua)
{
    const struct stats *stats = luaL_checkudata(lua, 1, STATS);
    double percent = luaL_checknumber(lua, 2);
    luaL_argcheck(lua, percent >= 0 && percent <= 100, 2, "expected 0 to 100");
    uint64_t value = in_units(stats, lp_histogram_percentile(stats->histogram, percent));
    lua_pushnumber(lua, (lua_Number)value);
    return 1;
}

static int stats_index(lua_State *lua)
{
    const struct stats *stats = luaL_checkudata(lua, 1, STATS);
    const char *key = luaL_checkstring(lua, 2);
    if (strcmp(key, "min") == 0)
        lua_pushnumber(lua, (lua_Number)in_units(stats, stats->histogram->min_ns));
    else if (strcmp(key, "max") == 0)
        lua_pushnumber(lua, (lua_Number)in_units(stats, stats->histogram->max_ns));
    else if (strcmp(key, "mean") == 0)
        lua_pushnumber(lua, mean_of(stats));
    else if (strcmp(key, "stdev") == 0)
        lua_pushnumber(lua, deviation_of(stats));
    else if (strcmp(key, "percentile") == 0)
        lua_pushcfunction(lua, stats_percentile);
    else
        lua_pushnil(lua);
    return 1;
}

static int stats_length(lua_State *lua)
{
    const struct stats *stats = luaL_checkudata(lua, 1, STATS);
    lua_pushnumber(lua, (lua_Number)stats->count);
    return 1;
}

static int stats_value(lua_State *lua)
{
    const struct stats *stats = luaL_checkudata(lua, 1, STATS);
    double number = luaL_checknumber(lua, 2);
    bool exists = number >= 1 && number <= (double)stats->count;
    lua_pushnumber(lua, exists ? (lua_Number)stats->values[(size_t)number - 1].value : 0);
    lua_pushnumber(lua, exists ? (lua_Number)stats->values[(size_t)number - 1].count : 0);
    return 2;
}

/* The libraries. */

/* The real one would end the process with no result, and with whatever status the script chose. */
static int exit_script(lua_State *lua)
{
    int status = lua_isboolean(lua, 1) ? !lua_toboolean(lua, 1) : luaL_optint(lua, 1, 0);
    luaL_where(lua, 1);
    lua_pushfstring(lua, "the script called os.exit(%d)", status);
    lua_concat(lua, 2);
    if (status == 0) {
        lua_pushvalue(lua, -1);
        lua_setfield(lua, LUA_REGISTRYINDEX, CLEAN_EXIT);
    }
    return lua_error(lua);
}

bool lp_script_api_is_clean_exit(lua_State *lua)
{
    lua_getfield(lua, LUA_REGISTRYINDEX, CLEAN_EXIT);
    bool is_clean = !lua_isnil(lua, -1) && lua_rawequal(lua, -1, -2);
    lua_pop(lua, 1);
    return is_clean;
}

/* Leaves a script no way to the machine's files, commands or sockets, with which it could pass the
 * agent's --allow and --storage. */
static const char confinement[] =
    "local function withhold(library, prefix, kept)\n"
    "  for name, value in pairs(library) do\n"
    "    if type(value) == 'function' and not kept[name] then\n"
    "      library[name] = function() error(prefix .. name .. ' is not allowed on an agent', 2) "
    "end\n"
    "    end\n"
    "  end\n"
    "end\n"
    "withhold(io, 'io.', {write = true, flush = true, type = true})\n"
    "withhold(os, 'os.', {clock = true, date = true, difftime = true, time = true, exit = true})\n"
    "withhold(debug, 'debug.', {traceback = true})\n"
    "withhold(package, 'package.', {})\n"
    "io.stdin = nil\n"
    "getmetatable(io.stdout).close = nil\n"
    "getmetatable(io.stdout).__gc = nil\n"
    "for name in pairs(package.preload) do\n"
    "  if not name:find('^table%.') then package.preload[name] = nil end\n"
    "end\n"
    "package.loaders = {package.loaders[1], function() return '\\n\\tan agent loads no modules' "
    "end}\n"
    "local files = {dofile = dofile, loadfile = loadfile}\n"
    "withhold(files, '', {})\n"
    "dofile, loadfile = files.dofile, files.loadfile\n"
    "local load_any = load\n"
    "function load(code, name, _, globals) return load_any(code, name, 't', globals) end\n"
    "loadstring = load\n";

static void open_libraries(lua_State *lua, bool confined)
{
    luaL_openlibs(lua);
    lua_getglobal(lua, "os");
    lua_pushcfunction(lua, exit_script);
    lua_setfield(lua, -2, "exit");
    lua_pop(lua, 1);
    if (confined && luaL_dostring(lua, confinement))
        lua_error(lua);
}

static void add_type(lua_State *lua, const char *type, const luaL_Reg *methods)
{
    luaL_newmetatable(lua, type);
    luaL_setfuncs(lua, methods, 0);
    lua_pop(lua, 1);
}

static void push_headers(lua_State *lua, const struct lp_script_config *config)
{
    lua_newtable(lua);
    for (size_t i = 0; i < config->header_count; i++) {
        const char *line = config->headers[i];
        size_t size = strcspn(line, ":");
        /* Scripts, and wrk.format(), know this header by one spelling. */
        bool is_host = lp_slice_is_like((struct lp_slice){line, size}, "Host");
        lua_pushlstring(lua, is_host ? "Host" : line, size);
        lua_pushstring(lua, line + size + 1 + strspn(line + size + 1, " \t"));
        lua_rawset(lua, -3);
    }
}

static void push_wrk(lua_State *lua, const struct lp_script_config *config)
{
    static const luaL_Reg functions[] = {{"lookup", wrk_lookup}, {"connect", wrk_connect}, {0}};
    const struct lp_url *url = config->url;
    luaL_register(lua, "wrk", functions);
    set_text(lua, "scheme", url->tls ? "https" : "http");
    set_text(lua, "host", url->host);
    const char *colon = strrchr(url->authority, ':');
    if (colon && !strchr(colon, ']'))
        set_text(lua, "port", colon + 1);
    set_text(lua, "method", config->method);
    set_text(lua, "path", url->target);
    push_headers(lua, config);
    lua_setfield(lua, -2, "headers");
    if (config->body.data) {
        lua_pushlstring(lua, config->body.data, config->body.size);
        lua_setfield(lua, -2, "body");
    }
    push_format(lua);
    lua_setfield(lua, -2, "format");
    lua_newtable(lua);
    push_address(lua, &config->address);
    lua_rawseti(lua, -2, 1);
    lua_setfield(lua, -2, "addrs");
}

void lp_script_api_open(lua_State *lua, const struct lp_script_config *config)
{
    static const luaL_Reg address[] = {{"__tostring", address_text}, {0}};
    static const luaL_Reg thread[] = {
        {"__index", thread_index}, {"__newindex", thread_assign}, {0}};
    static const luaL_Reg stats[] = {
        {"__index", stats_index}, {"__len", stats_length}, {"__call", stats_value}, {0}};
    open_libraries(lua, config->allowed != NULL);
    lua_pushlightuserdata(lua, (void *)config);
    lua_setfield(lua, LUA_REGISTRYINDEX, CONFIG);
    add_type(lua, ADDRESS, address);
    add_type(lua, THREAD, thread);
    add_type(lua, STATS, stats);
    push_wrk(lua, config);
    lua_pop(lua, 1);
}
