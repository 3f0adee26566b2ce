/* The keys of an HTTP or gRPC job that say how it connects and what it speaks. They are part of the
 * job's lp_http_keys. */
#pragma once

#include "net/tls.h"
#include "plan/job.h"

enum lp_http_version {
    LP_HTTP_1,
    LP_HTTP_2,
    LP_HTTP_BY_ALPN,
};

struct lp_protocol_keys {
    enum lp_http_version version;
    uint32_t streams;
    const struct lp_node *connect_to;
    const char *cert_file, *key_file;
    enum lp_tls_version tls_version;
    const char *tls_ciphers;
    bool tls_resume;
    const char *protoset;
};

extern const char *const lp_http_version_names[], *const lp_tls_version_names[];

/* Rows for the job's table. `FIELD` is a macro that gives the LP_FIELD() of a member. */
/* clang-format off */
#define LP_PROTOCOL_KEY_ROWS(FIELD)                                                                \
    {"protocol", FIELD(version), .scope = LP_TYPE(HTTP), .choices = lp_http_version_names,         \
     .default_value = "http1", .traits = LP_KEY_QUIET,                                             \
     .help = "HTTP/1.1, HTTP/2 (for http://, by prior knowledge), or what the server picks in "    \
             "TLS."},                                                                              \
    {"streams", FIELD(streams), .scope = LP_HTTP_TYPES, .min = "1", .max = "65536",                \
     .default_value = "1", .traits = LP_KEY_QUIET,                                                 \
     .help = "How many of the requests that are out at once share an HTTP/2 connection."},         \
    {"connect_to", FIELD(connect_to), .scope = LP_HTTP_TYPES, .absent = "the URL's host",          \
     .traits = LP_KEY_FIXED | LP_KEY_REPEATS,                                                      \
     .help = "A list of HOST[:PORT] to spread connections over, or `all` for every address of "    \
             "the URL's host. The TLS name and Host stay the URL's."},                             \
    {"cert_file", FIELD(cert_file), .scope = LP_HTTP_TYPES, .traits = LP_KEY_ATTACHED,             \
     .help = "A client certificate, followed by any intermediate ones, in PEM."},                  \
    {"key_file", FIELD(key_file), .scope = LP_HTTP_TYPES, .traits = LP_KEY_ATTACHED,               \
     .absent = "cert_file", .help = "The private key of the client certificate, in PEM."},         \
    {"tls_version", FIELD(tls_version), .scope = LP_HTTP_TYPES, .choices = lp_tls_version_names,   \
     .default_value = "any", .traits = LP_KEY_QUIET, .help = "The only TLS version to offer."},    \
    {"tls_ciphers", FIELD(tls_ciphers), .scope = LP_HTTP_TYPES, .absent = "OpenSSL's",             \
     .help = "The only ciphers to offer, as `openssl ciphers` lists them."},                       \
    {"tls_resume", FIELD(tls_resume), .scope = LP_HTTP_TYPES, .default_value = "false",            \
     .traits = LP_KEY_SWITCH | LP_KEY_QUIET,                                                       \
     .help = "Let a new connection resume the TLS session of the one that it replaces."},          \
    {"protoset", FIELD(protoset), .scope = LP_TYPE(GRPC), .traits = LP_KEY_ATTACHED,               \
     .absent = "the server's reflection",                                                          \
     .help = "A descriptor set, from protoc --include_imports -o FILE, to encode messages by."}
/* clang-format on */

/* For the job's finish(). */
int lp_protocol_keys_check(const struct lp_job *job, struct lp_error *err);
