#include "providers/local/machine.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "base/process.h"
#include "base/sanitize.h"
#include "base/temp_folder.h"
#include "net/address.h"
#include "providers/local/process.h"
#include "providers/local/teardown.h"
#include "providers/redis_acl.h"

#define START_TIMEOUT_NS (60 * LP_S)
#define POLL_NS (2 * LP_MS)
#define SELF "/proc/self/exe"

enum {
    PORT_TRIES = 5,
    RESERVED_FILES = 32, /* What Redis keeps for itself. */
};

static char *find_program(void)
{
    static const char *const names[] = {"redis-server", "valkey-server"};
    const char *path = getenv("PATH");
    for (size_t i = 0; i < LP_COUNT(names); i++) {
        LP_AUTO(lp_freep) char *folders = lp_strdup(path ? path : "/usr/local/bin:/usr/bin");
        char *rest = NULL;
        for (char *at = strtok_r(folders, ":", &rest); at; at = strtok_r(NULL, ":", &rest)) {
            /* The program is often a link, and acts by its name, so only the folder is resolved. */
            LP_AUTO(lp_freep) char *folder = realpath(at, NULL);
            LP_AUTO(lp_freep) char *program = folder ? lp_format("%s/%s", folder, names[i]) : NULL;
            if (program && access(program, X_OK) == 0)
                return LP_TAKE(program);
        }
    }
    return NULL;
}

static int fail_for_no_program(const struct lp_stage *stage, struct lp_error *err)
{
    return lp_error_set(err, -ENOENT,
                        "the %s provider starts a Redis of its own, and neither redis-server nor "
                        "valkey-server is on the PATH; install one, of version 6.2 or later",
                        lp_provider_names[stage->fleet->provider]);
}

/* Whether there is such a program, and whether it could take the fleet's connections. */
static int private_redis_check(const struct lp_stage *stage, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *program = find_program();
    if (!program)
        return fail_for_no_program(stage, err);
    struct rlimit limit;
    uint32_t files = lp_redis_setup_connections(stage->needs.agents) + RESERVED_FILES;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_max < files)
        return lp_node_invalid(
            lp_fleet_location(stage->fleet, "agents"), err,
            "agents: a Redis for %u agents needs %u open files, and `ulimit -Hn` "
            "is %llu",
            stage->needs.agents, files, (unsigned long long)limit.rlim_max);
    return 0;
}

enum {
    LOG_TAIL_BYTES = 8192
};

int lp_machine_check(const struct lp_stage *stage, uint32_t processes, struct lp_error *err)
{
    struct rlimit limit;
    /* Each has a thread that measures beside its first. The limit does not bind root. */
    if (geteuid() != 0 && getrlimit(RLIMIT_NPROC, &limit) == 0 &&
        limit.rlim_cur < 2 * (rlim_t)processes)
        return lp_node_invalid(
            lp_fleet_location(stage->fleet, "agents"), err,
            "agents: %u agents need at least %u threads, and `ulimit -u` is %llu",
            stage->needs.agents, 2 * processes, (unsigned long long)limit.rlim_cur);
    return stage->redis_url ? 0 : private_redis_check(stage, err);
}

static const char *storage_of(const struct lp_stage *stage)
{
    return stage->needs.storage_path ? stage->needs.storage_path : ".";
}

void lp_machine_describe_storage(const struct lp_stage *stage, FILE *out)
{
    if (!stage->needs.storage)
        return;
    fprintf(out, "let every agent run its disk jobs in %s", storage_of(stage));
    for (const char *const *more = stage->needs.more_storage; more && *more; more++)
        fprintf(out, " and %s", *more);
    fputc('\n', out);
}

int lp_machine_open(struct lp_stage *stage, struct lp_machine *machine, struct lp_error *err)
{
    stage->state = machine;
    machine->redis_record = SIZE_MAX;
    /* By its own name it shows as longpole in `ps`; the link still works if the file is replaced.
     */
    machine->program = realpath(SELF, NULL);
    if (!machine->program)
        machine->program = lp_strdup(SELF);
    /* A busy machine starts a large fleet slowly. */
    stage->join_timeout_ns += 100 * LP_MS * stage->needs.agents;
    LP_AUTO(lp_freep) char *parent = lp_journal_folder();
    return lp_temp_folder_make(stage->journal, parent, &machine->folder, err);
}

void lp_machine_done(struct lp_machine *machine)
{
    free(machine->folder);
    free(machine->program);
    free(machine->agent_url);
    free(machine->agent_password);
    free(machine->agent_entries);
    lp_redis_setup_done(&machine->redis);
}

void lp_machine_add_arguments(struct lp_node *arguments, const char *const *words)
{
    for (; *words; words++)
        lp_node_append(arguments, lp_node_string(*words, arguments->location));
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Our own, less any credentials, with `additions`. A new array of borrowed text. */
static const char **environment_with(const char *const *additions)
{
    const char **list = NULL;
    size_t count = 0;
    for (char **at = environ; *at; at++)
        if (!starts_with(*at, "OS_") && !starts_with(*at, LP_REDIS_PASSWORD_VARIABLE "=") &&
            !starts_with(*at, LP_JOURNAL_RUN_VARIABLE "="))
            *LP_APPEND(list, count) = *at;
    for (; *additions; additions++)
        *LP_APPEND(list, count) = *additions;
    *LP_APPEND(list, count) = NULL;
    return list;
}

static char *log_path_of(const struct lp_machine *machine, const char *name)
{
    return lp_format("%s/%s.log", machine->folder, name);
}

int lp_machine_start(struct lp_stage *stage, const char *kind, const char *name,
                     const char *program, const struct lp_node *arguments,
                     const struct lp_machine_place *place, struct lp_machine_process *out,
                     struct lp_error *err)
{
    if (lp_interrupt_signal())
        return lp_error_set(err, -EINTR, "interrupted");
    const struct lp_machine *machine = stage->state;
    LP_AUTO(lp_freep) const char **words = lp_alloc_array(arguments->count + 2, sizeof *words);
    words[0] = program ? program : "longpole";
    for (size_t i = 0; i < arguments->count; i++)
        words[i + 1] = arguments->items[i]->text;
    LP_AUTO(lp_freep) char *run = lp_format(LP_JOURNAL_RUN_VARIABLE "=%s", stage->run_id);
    LP_AUTO(lp_freep)
    char *password = machine->agent_password && strcmp(kind, "agent") == 0
                         ? lp_format(LP_REDIS_PASSWORD_VARIABLE "=%s", machine->agent_password)
                         : NULL;
    LP_AUTO(lp_freep) const char **environment = environment_with(LP_FIELDS(run, password));
    LP_AUTO(lp_freep) char *log_path = log_path_of(machine, name);
    const struct lp_process_start start = {
        .kind = kind,
        .name = name,
        .program = program ? program : machine->program,
        .arguments = words,
        .environment = environment,
        .folder = program ? machine->folder : NULL,
        .log_path = log_path,
        .own_session = strcmp(kind, "redis") == 0,
        .namespace_fds = place->fds,
        .namespace_count = place->count,
    };
    LP_AUTO(lp_freep) char *id = lp_format("%s.start", name);
    LP_AUTO(lp_freep) char *operation = lp_format("%s_start", kind);
    out->record = lp_staging_timer_begin(&stage->timer, id, operation, 0);
    return lp_process_start(stage->journal, &start, &out->entry, err);
}

/* The end of a process's log, new. */
static char *read_log(const struct lp_stage *stage, const struct lp_journal_entry *entry)
{
    LP_AUTO(lp_freep) char *path = log_path_of(stage->state, lp_node_text(entry->fields, "name"));
    LP_AUTO(lp_closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    char *text = lp_alloc(LOG_TAIL_BYTES + 1);
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    if (size > 0 && pread(fd, text, LOG_TAIL_BYTES, LP_MAX(size - LOG_TAIL_BYTES, 0)) < 0)
        text[0] = '\0';
    return text;
}

/* "exited with status 1, saying: ...", new; NULL while it runs. */
static char *describe_exit(const struct lp_stage *stage, const struct lp_journal_entry *entry)
{
    LP_AUTO(lp_freep) char *ending = lp_process_ending(entry);
    if (!ending)
        return NULL;
    LP_AUTO(lp_freep) char *log = read_log(stage, entry);
    for (size_t size = strlen(log); size > 0 && log[size - 1] == '\n'; size--)
        log[size - 1] = '\0';
    /* The last line of a process that was killed is not the cause, and would read as if it were. */
    if (!log[0] || starts_with(ending, "was killed"))
        return LP_TAKE(ending);
    const char *newline = strrchr(log, '\n');
    LP_AUTO(lp_freep) char *line = lp_sanitize_line(newline ? newline + 1 : log);
    return lp_format("%s, saying: %s", ending, line);
}

int lp_machine_await(struct lp_stage *stage, const struct lp_machine_process *process,
                     const char *text, struct lp_error *err)
{
    const struct lp_journal_entry *entry = &stage->journal->entries[process->entry];
    const char *name = lp_node_text(entry->fields, "name");
    const struct timespec pause = lp_timespec(POLL_NS);
    for (uint64_t deadline_ns = lp_now_ns() + START_TIMEOUT_NS; lp_now_ns() < deadline_ns;) {
        LP_AUTO(lp_freep) char *log = read_log(stage, entry);
        if (strcasestr(log, text))
            return 0;
        LP_AUTO(lp_freep) char *words = describe_exit(stage, entry);
        if (words)
            return lp_error_set(err, strstr(log, strerror(EADDRINUSE)) ? -EADDRINUSE : -ECHILD,
                                "%s %s", name, words);
        if (lp_interrupt_signal())
            return lp_error_set(err, -EINTR, "interrupted");
        nanosleep(&pause, NULL);
    }
    return lp_error_set(err, -ETIMEDOUT, "%s was not ready after %s", name,
                        lp_units_exact_integer(START_TIMEOUT_NS, LP_UNIT_DURATION).text);
}

static void add_each(struct lp_node *arguments, const char *flag, const char *const *values)
{
    for (; values && *values; values++)
        lp_machine_add_arguments(arguments, LP_FIELDS(flag, *values));
}

int lp_machine_start_agent(struct lp_stage *stage, const char *name, const char *server_host,
                           const struct lp_machine_place *place, size_t *out_record,
                           struct lp_error *err)
{
    struct lp_machine *machine = stage->state;
    LP_AUTO(lp_node_freep) struct lp_node *arguments = lp_node_new(LP_NODE_LIST, name);
    lp_machine_add_arguments(arguments, LP_FIELDS("agent", "--redis", machine->agent_url, "--fleet",
                                                  stage->run_id, "--name", name, "--once"));
    LP_AUTO(lp_freep)
    char *server =
        server_host ? lp_format("http://%s:" LP_MACHINE_SERVER_PORT "/", server_host) : NULL;
    LP_AUTO(lp_freep) char *range = server_host ? lp_format("%s/32", server_host) : NULL;
    if (server)
        lp_machine_add_arguments(arguments, LP_FIELDS("--target", server, "--allow", range));
    add_each(arguments, "--allow", stage->needs.allow);
    add_each(arguments, "--allow", stage->needs.groups);
    add_each(arguments, "--multicast-interface", LP_FIELDS(machine->multicast_interface));
    if (stage->needs.scripts)
        lp_machine_add_arguments(arguments, LP_FIELDS("--allow-scripts"));
    add_each(arguments, "--destroy", stage->needs.destroy);
    if (stage->needs.storage)
        lp_machine_add_arguments(arguments, LP_FIELDS("--storage", storage_of(stage)));
    add_each(arguments, "--storage", stage->needs.more_storage);

    struct lp_machine_process process;
    int rc = lp_machine_start(stage, "agent", name, NULL, arguments, place, &process, err);
    if (rc < 0)
        return rc;
    if (machine->redis_record != SIZE_MAX)
        lp_staging_timer_depend(&stage->timer, process.record, machine->redis_record);
    lp_staging_timer_finish(&stage->timer, process.record, false);
    *out_record = process.record;
    *LP_APPEND(machine->agent_entries, machine->agent_count) = process.entry;
    *LP_APPEND(stage->hosts, stage->host_count) =
        (struct lp_stage_host){.agent = lp_strdup(name), .server = LP_TAKE(server)};
    return 0;
}

char *lp_machine_explain(struct lp_stage *stage, size_t host)
{
    const struct lp_machine *machine = stage->state;
    if (!stage->journal)
        return NULL;
    LP_AUTO(lp_freep)
    char *words = describe_exit(stage, &stage->journal->entries[machine->agent_entries[host]]);
    return words ? lp_format("its process %s", words) : NULL;
}

int lp_machine_tear_down(struct lp_stage *stage, struct lp_error *err)
{
    int rc = lp_sweep(stage->journal, NULL, &stage->timer, err);
    return rc < 0 ? rc : lp_sweep_disk_jobs(stage->run_id, err);
}

/* The private Redis. */

static int find_free_port(struct lp_redis_listening *listening, struct lp_error *err)
{
    struct lp_address address;
    int rc = lp_address_parse_numeric(listening->bind, &address, err);
    LP_AUTO(lp_closep) int fd = -1;
    if (rc == 0)
        rc = lp_address_listen(&address, &fd, 1, err);
    if (rc == 0)
        listening->port = ntohs(address.v4.sin_port);
    return rc;
}

/* A program that cannot tell is left to fail when it is started. */
static bool is_redis_6(const char *program)
{
    const struct lp_process_config config = {.argv = LP_FIELDS(program, "--version"),
                                             .timeout_ns = START_TIMEOUT_NS,
                                             .interruptible = true};
    LP_AUTO(lp_process_outcome_done) struct lp_process_outcome outcome = {0};
    struct lp_error ignored;
    return lp_process_run(&config, &outcome, &ignored) == 0 && strstr(outcome.out, " v=6.");
}

static int try_start(struct lp_stage *stage, const char *name, struct lp_redis_listening *listening,
                     const struct lp_machine_place *place, struct lp_error *err)
{
    struct lp_machine *machine = stage->state;
    LP_AUTO(lp_freep) char *program = find_program();
    if (!program)
        return fail_for_no_program(stage, err);
    listening->redis_6_run = is_redis_6(program) ? stage->run_id : NULL;
    LP_AUTO(lp_freep) char *config = lp_redis_setup_config(&machine->redis, listening);
    LP_AUTO(lp_freep) char *path = lp_format("%s/redis.conf", machine->folder);
    LP_AUTO(lp_node_freep) struct lp_node *arguments = lp_node_new(LP_NODE_LIST, name);
    /* The title shows the run in `ps`, and lets a user find a netns fleet's router. */
    LP_AUTO(lp_freep) char *title = lp_format("{title} {listen-addr} longpole-%s", stage->run_id);
    lp_machine_add_arguments(arguments, LP_FIELDS("./redis.conf", "--proc-title-template", title));
    struct lp_machine_process process = {0};
    int rc = lp_atomic_file_write(path, config, strlen(config), err);
    if (rc == 0)
        rc = lp_machine_start(stage, "redis", name, program, arguments, place, &process, err);
    if (rc < 0)
        return rc;
    rc = lp_machine_await(stage, &process, "ready to accept connections", err);
    lp_staging_timer_finish(&stage->timer, process.record, rc < 0);
    machine->redis_record = process.record;
    return rc == -ECHILD ? lp_error_wrap(err, rc, "%s (version 6.2 or later is needed)", program)
                         : rc;
}

int lp_private_redis_start(struct lp_stage *stage, struct lp_redis_listening *listening,
                           const struct lp_machine_place *place, struct lp_error *err)
{
    struct lp_machine *machine = stage->state;
    int rc = lp_redis_setup_init(&machine->redis, false, err);
    if (rc < 0)
        return rc;
    /* Redis cannot be handed a socket, so another program may take the port before it does. */
    bool any_port = listening->port == 0;
    int tries = 0;
    do {
        LP_AUTO(lp_freep)
        char *name = tries ? lp_format("redis-%d", tries + 1) : lp_strdup("redis");
        rc = any_port ? find_free_port(listening, err) : 0;
        if (rc == 0)
            rc = try_start(stage, name, listening, place, err);
    } while (rc == -EADDRINUSE && any_port && ++tries < PORT_TRIES);
    if (rc < 0)
        return rc;
    machine->agent_url =
        lp_redis_setup_agent_url(&machine->redis, listening->bind, listening->port, false);
    machine->agent_password = lp_strdup(machine->redis.agent_password);
    return 0;
}
