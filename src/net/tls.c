#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A record, its overhead, and whatever the protocol itself has to say meanwhile. */
enum {
    OUTPUT_BYTES = LP_TLS_RECORD_BYTES + 2048
};

struct lp_tls_context {
    SSL_CTX *ssl;
    BIO_METHOD *memory;
};

struct lp_tls {
    const struct lp_tls_context *context;
    const char *host, *alpn;
    SSL *ssl;
    const char *reason;
    const char *input;
    size_t input_size, output_size;
    char output[];
};

static int take_input(BIO *bio, char *buffer, size_t size, size_t *taken)
{
    struct lp_tls *tls = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *taken = LP_MIN(size, tls->input_size);
    if (*taken == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(buffer, tls->input, *taken);
    tls->input += *taken;
    tls->input_size -= *taken;
    return 1;
}

/* Only a peer that provokes answers and reads none can fill the output, and that is a failure. */
static int add_output(BIO *bio, const char *data, size_t size, size_t *added)
{
    struct lp_tls *tls = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    if (size > OUTPUT_BYTES - tls->output_size)
        return 0;
    memcpy(tls->output + tls->output_size, data, size);
    tls->output_size += size;
    *added = size;
    return 1;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* Also empties the thread's queue of errors, which the next call would take for its own. */
static const char *take_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return reason ? reason : "unknown error";
}

static int trust(SSL_CTX *ssl, const char *ca_file, struct lp_error *err)
{
    SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER, NULL);
    if (!ca_file)
        return SSL_CTX_set_default_verify_paths(ssl) == 1
                   ? 0
                   : lp_error_invalid(err, "read the system's certificates: %s", take_reason());
    if (access(ca_file, R_OK) < 0)
        return lp_error_errno(err, errno, "read %s", ca_file);
    /* A file may name the server's own certificate, or an intermediate one, as it may for curl. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(ssl), X509_V_FLAG_PARTIAL_CHAIN);
    if (SSL_CTX_load_verify_locations(ssl, ca_file, NULL) != 1)
        return lp_error_invalid(err, "%s holds no certificate in PEM: %s", ca_file, take_reason());
    return 0;
}

static int set_up(struct lp_tls_context *context, struct lp_error *err)
{
    context->ssl = SSL_CTX_new(TLS_client_method());
    context->memory = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "longpole");
    if (!context->ssl || !context->memory)
        return lp_error_set(err, -ENOMEM, "set up TLS: %s", take_reason());
    SSL_CTX_set_options(context->ssl, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(context->ssl, SSL_SESS_CACHE_OFF);
    BIO_meth_set_read_ex(context->memory, take_input);
    BIO_meth_set_write_ex(context->memory, add_output);
    BIO_meth_set_ctrl(context->memory, control);
    return 0;
}

int lp_tls_context_new(const char *ca_file, bool insecure, struct lp_tls_context **out,
                       struct lp_error *err)
{
    struct lp_tls_context *context = lp_alloc(sizeof *context);
    int rc = set_up(context, err);
    if (rc == 0 && !insecure)
        rc = trust(context->ssl, ca_file, err);
    if (rc < 0)
        lp_tls_context_free(context);
    else
        *out = context;
    return rc;
}

void lp_tls_context_free(struct lp_tls_context *context)
{
    if (!context)
        return;
    SSL_CTX_free(context->ssl);
    BIO_meth_free(context->memory);
    free(context);
}

struct lp_tls *lp_tls_new(const struct lp_tls_context *context, const char *host, const char *alpn)
{
    /* Not zeroed, so that the pages of the output that are never used never become memory. */
    struct lp_tls *tls = lp_resize(NULL, 1, sizeof *tls + OUTPUT_BYTES);
    *tls = (struct lp_tls){.context = context, .host = host, .alpn = alpn};
    return tls;
}

void lp_tls_free(struct lp_tls *tls)
{
    if (tls)
        SSL_free(tls->ssl);
    free(tls);
}

void lp_tls_begin(struct lp_tls *tls)
{
    SSL_free(tls->ssl);
    tls->input_size = tls->output_size = 0;
    tls->ssl = SSL_new(tls->context->ssl);
    BIO *bio = BIO_new(tls->context->memory);
    char offer[UINT8_MAX + 1]; /* The name, after a byte that holds its length. */
    int size = snprintf(offer, sizeof offer, "%c%s", (int)strlen(tls->alpn), tls->alpn);
    if (!tls->ssl || !bio || SSL_set_alpn_protos(tls->ssl, (uint8_t *)offer, (unsigned)size) != 0)
        abort(); /* Out of memory, as in lp_alloc(). */
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls->ssl, bio, bio);
    SSL_set_connect_state(tls->ssl);

    /* An address is checked as one, and is not sent as the server's name (RFC 6066, section 3). */
    X509_VERIFY_PARAM *check = SSL_get0_param(tls->ssl);
    if (X509_VERIFY_PARAM_set1_ip_asc(check, tls->host) != 1) {
        if (X509_VERIFY_PARAM_set1_host(check, tls->host, 0) != 1)
            abort();
        SSL_set_tlsext_host_name(tls->ssl, tls->host);
    }
    ERR_clear_error();
}

void lp_tls_feed(struct lp_tls *tls, const char *data, size_t size)
{
    tls->input = data;
    tls->input_size = size;
}

static enum lp_tls_status explain(struct lp_tls *tls, int returned)
{
    int error = SSL_get_error(tls->ssl, returned);
    if (error == SSL_ERROR_WANT_READ)
        return LP_TLS_WANT_READ;
    bool distrusted = ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
    tls->reason = take_reason();
    if (distrusted)
        tls->reason = X509_verify_cert_error_string(SSL_get_verify_result(tls->ssl));
    return error == SSL_ERROR_ZERO_RETURN ? LP_TLS_CLOSED : LP_TLS_FAILED;
}

enum lp_tls_status lp_tls_handshake(struct lp_tls *tls)
{
    int returned = SSL_do_handshake(tls->ssl);
    return returned == 1 ? LP_TLS_DONE : explain(tls, returned);
}

ssize_t lp_tls_read(struct lp_tls *tls, char *buffer, size_t size)
{
    if (tls->input_size == 0 && SSL_pending(tls->ssl) == 0)
        return LP_TLS_WANT_READ;
    size_t got = 0;
    return SSL_read_ex(tls->ssl, buffer, size, &got) == 1 ? (ssize_t)got : explain(tls, 0);
}

bool lp_tls_write(struct lp_tls *tls, const char *data, size_t size)
{
    size_t written = 0;
    if (SSL_write_ex(tls->ssl, data, size, &written) == 1)
        return true;
    tls->reason = take_reason();
    return false;
}

const char *lp_tls_reason(const struct lp_tls *tls)
{
    return tls->reason;
}

const char *lp_tls_output(const struct lp_tls *tls, size_t *size)
{
    *size = tls->output_size;
    return tls->output;
}

void lp_tls_drop_output(struct lp_tls *tls, size_t size)
{
    tls->output_size -= size;
    memmove(tls->output, tls->output + size, tls->output_size);
}
