#include <inttypes.h>
#include <signal.h>

#include "base/cpus.h"
#include "command/arguments.h"
#include "net/descriptors.h"
#include "workloads/http/server.h"

struct settings {
    const char *listen;
    struct lp_server_config server;
};

#define FIELD(member) LP_FIELD(struct settings, member)

/* clang-format off */
static const struct lp_key keys[] = {
    {"listen", FIELD(listen), .default_value = "127.0.0.1:8080",
     .help = "ADDR:PORT, the only address to listen on. Port 0 is any free one."},
    {"body_size", FIELD(server.body_bytes), .unit = LP_UNIT_BYTES, .default_value = "32KiB",
     .max = "1GiB", .help = "Size of the reply's body."},
    {"shards", FIELD(server.shards), .min = "1", .max = "1024", .absent = "the usable CPUs",
     .help = "Threads that answer."},
    {"idle_timeout", FIELD(server.idle_ns), .unit = LP_UNIT_DURATION, .default_value = "2min",
     .min = "1ms", .max = "8760h",
     .help = "How long a connection may stay idle, half-way through a head, or not reading."},
    {"backend", FIELD(server.backend), .choices = lp_backend_names, .default_value = "auto",
     .help = "The I/O path."},
    {0},
};
/* clang-format on */

static int start(const struct lp_arguments *arguments, struct lp_server **out, struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *map = lp_node_new(LP_NODE_MAP, "serve");
    for (size_t i = 0; i < arguments->given_count; i++) {
        const struct lp_argument *given = &arguments->given[i];
        lp_node_put(map, given->option->key->name, lp_node_scalar(given->value, given->location));
    }
    struct settings settings = {.server.shards = lp_cpus_usable()};
    int rc = lp_keys_read(keys, LP_SCOPE_ALL, "serve", map, &settings, err);
    if (rc < 0)
        return rc;
    rc = lp_address_parse(settings.listen, &settings.server.address, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "--listen");
    lp_descriptors_raise(1 << 20);
    return lp_server_start(&settings.server, out, err);
}

static int run(const struct lp_arguments *arguments)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);

    struct lp_error err;
    struct lp_server *server = NULL;
    if (start(arguments, &server, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    LP_AUTO(lp_freep) char *address = lp_address_format(lp_server_address(server));
    printf("http://%s/\n", address);
    fflush(stdout);
    fprintf(stderr, "serving on %s; Ctrl-C stops it\n", lp_server_backend(server));

    int number = 0;
    sigwait(&stop, &number);
    fprintf(stderr, "answered %" PRIu64 " requests\n", lp_server_stop(server));
    return LP_EXIT_SIGNAL + number;
}

const struct lp_command lp_command_serve = {
    .name = "serve",
    .summary = "Be an HTTP target that answers every request with a fixed body",
    .operands = "",
    .keys = {{keys, LP_SCOPE_ALL}},
    .example = "longpole serve --listen 127.0.0.1:8080 --body-size 1kB",
    .run = run,
};
