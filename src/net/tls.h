/* TLS over memory: it turns bytes into bytes and never touches a socket, so
 * it runs under any event loop. A context may be shared by threads; a session may not. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/slice.h"

/* The most that one write takes, and that one read gives: a record. */
#define LP_TLS_RECORD_BYTES 16384

struct lp_tls_context;
struct lp_tls;

/* Trusts the certificates in `ca_file`, or the system's if that is NULL; with `insecure`, any. */
int lp_tls_context_new(const char *ca_file, bool insecure, struct lp_tls_context **out,
                       struct lp_error *err);
/* A server's, which offers h2 and http/1.1. It needs a certificate and a key. */
int lp_tls_server_context_new(struct lp_tls_context **out, struct lp_error *err);
void lp_tls_context_free(struct lp_tls_context *context);

enum lp_tls_version {
    LP_TLS_ANY_VERSION,
    LP_TLS_1_2,
    LP_TLS_1_3,
};

/* These come before the context's first session. No message quotes a key. */
/* This side's certificate with any intermediate ones, and then its key. Both are PEM. */
int lp_tls_context_set_certificate(struct lp_tls_context *context, struct lp_slice pem,
                                   struct lp_error *err);
int lp_tls_context_set_key(struct lp_tls_context *context, struct lp_slice pem,
                           struct lp_error *err);
/* In place of both: a fresh self-signed certificate for "localhost". */
int lp_tls_context_sign_own(struct lp_tls_context *context, struct lp_error *err);
/* `ciphers` holds OpenSSL's names with colons between them, or is NULL for its defaults. A version
 * for which it names no cipher is not offered. */
int lp_tls_context_restrict(struct lp_tls_context *context, enum lp_tls_version version,
                            const char *ciphers, struct lp_error *err);
/* From now on, each lp_tls offers to resume the session of its previous connection. */
void lp_tls_context_resume_sessions(struct lp_tls_context *context);

/* Lists of protocols to offer, with each name after a byte that holds its length. */
#define LP_ALPN_HTTP1 "\x08http/1.1"
#define LP_ALPN_HTTP2 "\x02h2"

/* Borrows all three. `host` is the name or address that the certificate must be for. A server
 * gives NULL for it and for `alpn`. */
struct lp_tls *lp_tls_new(const struct lp_tls_context *context, const char *host, const char *alpn);
void lp_tls_free(struct lp_tls *tls);
/* Before each connection. */
void lp_tls_begin(struct lp_tls *tls);

enum lp_tls_status {
    LP_TLS_DONE = 1,
    LP_TLS_WANT_READ = 0, /* All that was fed has been used. */
    LP_TLS_CLOSED = -1,   /* In good order. */
    LP_TLS_FAILED = -2,
};

/* Lends bytes from the peer, until a call says LP_TLS_WANT_READ. */
void lp_tls_feed(struct lp_tls *tls, const char *data, size_t size);
enum lp_tls_status lp_tls_handshake(struct lp_tls *tls);
/* Gives a positive size, or a status other than LP_TLS_DONE. */
ssize_t lp_tls_read(struct lp_tls *tls, char *buffer, size_t size);
/* At most a record, and only when there is no output. False is a failure. */
bool lp_tls_write(struct lp_tls *tls, const char *data, size_t size);
/* Why it failed: "self-signed certificate". The text lasts as long as the program. */
const char *lp_tls_reason(const struct lp_tls *tls);

/* Whether it failed because the server speaks none of the protocols that were offered. */
bool lp_tls_lacks_protocol(const struct lp_tls *tls);
/* After the handshake. */
bool lp_tls_chose_http2(const struct lp_tls *tls);
bool lp_tls_is_resumed(const struct lp_tls *tls);

/* What is waiting to go to the peer. It stays in place until it is dropped; any call may add. */
const char *lp_tls_output(const struct lp_tls *tls, size_t *size);
void lp_tls_drop_output(struct lp_tls *tls, size_t size);
