#include <inttypes.h>
#include <signal.h>

#include "base/cpus.h"
#include "command/arguments.h"
#include "net/descriptors.h"
#include "plan/job.h"
#include "text/input.h"
#include "workloads/http/server/server.h"

enum {
    PEM_BYTES_MAX = 1 << 20
};

struct settings {
    const char *listen;
    bool tls;
    const char *cert_file, *key_file;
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
    {"tls", FIELD(tls), .default_value = "false", .traits = LP_KEY_SWITCH,
     .help = "Speak TLS, with a fresh self-signed certificate unless one is given."},
    {"cert_file", FIELD(cert_file), .help = "Speak TLS with this certificate, in PEM."},
    {"key_file", FIELD(key_file), .absent = "cert_file", .help = "Its private key, in PEM."},
    {"backend", FIELD(server.backend), .choices = lp_backend_names, .default_value = "auto",
     .help = "The I/O path."},
    {0},
};
/* clang-format on */

static int use_file(struct lp_tls_context *tls, const char *path,
                    int (*use)(struct lp_tls_context *, struct lp_slice, struct lp_error *),
                    struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    int rc = lp_input_read_bytes(path, PEM_BYTES_MAX, &input, err);
    if (rc == 0 && use(tls, (struct lp_slice){input.data, input.size}, err) < 0)
        return lp_error_wrap(err, -EINVAL, "%s", path);
    return rc;
}

static int set_up_tls(const struct settings *settings, struct lp_tls_context **tls,
                      struct lp_error *err)
{
    if (settings->key_file && !settings->cert_file)
        return lp_error_invalid(err, "--key-file: give its certificate too, as --cert-file");
    if (!settings->tls && !settings->cert_file)
        return 0;
    int rc = lp_tls_server_context_new(tls, err);
    if (rc < 0)
        return rc;
    if (!settings->cert_file)
        return lp_tls_context_sign_own(*tls, err);
    rc = use_file(*tls, settings->cert_file, lp_tls_context_set_certificate, err);
    const char *key_file = settings->key_file ? settings->key_file : settings->cert_file;
    return rc < 0 ? rc : use_file(*tls, key_file, lp_tls_context_set_key, err);
}

static void free_tls(struct lp_tls_context **tls)
{
    lp_tls_context_free(*tls);
}

static int start(const struct lp_arguments *arguments, struct lp_tls_context **tls,
                 struct lp_server **out, struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *map = lp_node_new(LP_NODE_MAP, "serve");
    for (size_t i = 0; i < arguments->given_count; i++) {
        const struct lp_argument *given = &arguments->given[i];
        lp_node_put(map, given->option->key->name,
                    lp_node_scalar(given->value ? given->value : "true", given->location));
    }
    struct settings settings = {.server.shards = lp_cpus_usable()};
    int rc = lp_keys_read(keys, LP_SCOPE_ALL, "serve", map, &settings, err);
    if (rc < 0)
        return rc;
    rc = lp_address_parse(settings.listen, &settings.server.address, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "--listen");
    rc = set_up_tls(&settings, tls, err);
    if (rc < 0)
        return rc;
    settings.server.tls = *tls;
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
    LP_AUTO(free_tls) struct lp_tls_context *tls = NULL;
    if (start(arguments, &tls, &server, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    LP_AUTO(lp_freep) char *address = lp_address_format(lp_server_address(server));
    printf("%s://%s/\n", tls ? "https" : "http", address);
    fflush(stdout);
    fprintf(stderr, "serving on %s; Ctrl-C stops it\n", lp_server_backend(server));

    int number = 0;
    sigwait(&stop, &number);
    fprintf(stderr, "answered %" PRIu64 " requests\n", lp_server_stop(server));
    return LP_EXIT_SIGNAL + number;
}

const struct lp_command lp_command_serve = {
    .name = "serve",
    .summary = "Be an HTTP or gRPC target that answers every request with a fixed body",
    .operands = "",
    .keys = {{keys, LP_SCOPE_ALL}},
    .example = "longpole serve --listen 127.0.0.1:8080 --body-size 1kB",
    .run = run,
};
