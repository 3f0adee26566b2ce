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
    SSL_SESSION *session; /* The latest that the server gave. */
    const char *reason;
    bool lacks_protocol;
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

static int set_up(struct lp_tls_context *context, const SSL_METHOD *side, struct lp_error *err)
{
    context->ssl = SSL_CTX_new(side);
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
    int rc = set_up(context, TLS_client_method(), err);
    if (rc == 0 && !insecure)
        rc = trust(context->ssl, ca_file, err);
    if (rc < 0)
        lp_tls_context_free(context);
    else
        *out = context;
    return rc;
}

static int choose_protocol(SSL *ssl, const uint8_t **chosen, uint8_t *chosen_size,
                           const uint8_t *offered, unsigned offered_size, void *unused)
{
    (void)ssl;
    (void)unused;
    static const uint8_t ours[] = LP_ALPN_HTTP2 LP_ALPN_HTTP1;
    int found = SSL_select_next_proto((uint8_t **)chosen, chosen_size, ours, sizeof ours - 1,
                                      offered, offered_size);
    return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

static bool sign_own_certificate(SSL_CTX *ssl)
{
    const long year_s = 365L * 24 * 3600;
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    bool made = key && certificate &&
                X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                           (const uint8_t *)"localhost", -1, -1, 0) &&
                X509_set_issuer_name(certificate, X509_get_subject_name(certificate)) &&
                ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) &&
                X509_gmtime_adj(X509_getm_notBefore(certificate), -year_s) &&
                X509_gmtime_adj(X509_getm_notAfter(certificate), year_s) &&
                X509_set_pubkey(certificate, key) && X509_sign(certificate, key, EVP_sha256()) &&
                SSL_CTX_use_cert_and_key(ssl, certificate, key, NULL, 1);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return made;
}

int lp_tls_server_context_new(struct lp_tls_context **out, struct lp_error *err)
{
    struct lp_tls_context *context = lp_alloc(sizeof *context);
    int rc = set_up(context, TLS_server_method(), err);
    if (rc < 0) {
        lp_tls_context_free(context);
        return rc;
    }
    SSL_CTX_set_alpn_select_cb(context->ssl, choose_protocol, NULL);
    SSL_CTX_set_num_tickets(context->ssl, 1);
    *out = context;
    return 0;
}

int lp_tls_context_sign_own(struct lp_tls_context *context, struct lp_error *err)
{
    return sign_own_certificate(context->ssl)
               ? 0
               : lp_error_set(err, -EIO, "make a certificate: %s", take_reason());
}

static void free_bio(BIO **bio)
{
    BIO_free(*bio);
}

int lp_tls_context_set_certificate(struct lp_tls_context *context, struct lp_slice pem,
                                   struct lp_error *err)
{
    LP_AUTO(free_bio) BIO *bio = BIO_new_mem_buf(pem.data, (int)pem.size);
    size_t count = 0;
    for (X509 *certificate = NULL; (certificate = PEM_read_bio_X509(bio, NULL, NULL, NULL));) {
        long taken = count++ ? SSL_CTX_add1_chain_cert(context->ssl, certificate)
                             : SSL_CTX_use_certificate(context->ssl, certificate);
        X509_free(certificate);
        if (taken != 1)
            return lp_error_invalid(err, "the certificate cannot be used: %s", take_reason());
    }
    ERR_clear_error();
    return count ? 0 : lp_error_invalid(err, "it holds no certificate in PEM");
}

/* OpenSSL's own would ask on the terminal. */
/* NOLINTNEXTLINE(readability-non-const-parameter): OpenSSL's type. */
static int refuse_passphrase(char *buffer, int size, int is_writing, void *was_asked)
{
    (void)buffer;
    (void)size;
    (void)is_writing;
    *(bool *)was_asked = true;
    return -1;
}

int lp_tls_context_set_key(struct lp_tls_context *context, struct lp_slice pem,
                           struct lp_error *err)
{
    LP_AUTO(free_bio) BIO *bio = BIO_new_mem_buf(pem.data, (int)pem.size);
    bool is_encrypted = false;
    EVP_PKEY *key = PEM_read_bio_PrivateKey(bio, NULL, refuse_passphrase, &is_encrypted);
    const char *problem = NULL;
    if (!key)
        problem = is_encrypted ? "the key has a passphrase; take it off with openssl pkey"
                               : "it holds no private key in PEM";
    else if (X509_check_private_key(SSL_CTX_get0_certificate(context->ssl), key) != 1 ||
             SSL_CTX_use_PrivateKey(context->ssl, key) != 1)
        problem = "the key is not the certificate's";
    EVP_PKEY_free(key);
    ERR_clear_error();
    return problem ? lp_error_invalid(err, "%s", problem) : 0;
}

static bool has_suite(SSL_CTX *ssl, const char *name)
{
    STACK_OF(SSL_CIPHER) *ciphers = SSL_CTX_get_ciphers(ssl);
    for (int i = 0; i < sk_SSL_CIPHER_num(ciphers); i++)
        if (strcmp(SSL_CIPHER_get_name(sk_SSL_CIPHER_value(ciphers, i)), name) == 0)
            return true;
    return false;
}

/* OpenSSL keeps TLS 1.3's suites and the older ciphers in two lists, and passes over a name that
 * it does not know in either. So each name is tried alone. */
static int sort_ciphers(SSL_CTX *ssl, const char *ciphers, FILE *older, FILE *newer,
                        struct lp_error *err)
{
    LP_AUTO(lp_freep) char *copy = lp_strdup(ciphers);
    for (char *rest = copy, *name = NULL; (name = strsep(&rest, ":, "));) {
        if (!*name)
            continue;
        bool is_newer = strncmp(name, "TLS_", 4) == 0;
        bool is_known = is_newer ? SSL_CTX_set_ciphersuites(ssl, name) && has_suite(ssl, name)
                                 : strchr("!-+@", *name) || SSL_CTX_set_cipher_list(ssl, name);
        ERR_clear_error();
        if (!is_known)
            return lp_error_invalid(err, "\"%s\" is no cipher that `openssl ciphers` lists", name);
        FILE *list = is_newer ? newer : older;
        fprintf(list, "%s%s", ftell(list) ? ":" : "", name);
    }
    return 0;
}

int lp_tls_context_restrict(struct lp_tls_context *context, enum lp_tls_version version,
                            const char *ciphers, struct lp_error *err)
{
    bool has_older = version != LP_TLS_1_3;
    bool has_newer = version != LP_TLS_1_2;
    if (ciphers) {
        LP_AUTO(lp_freep) char *older = NULL;
        LP_AUTO(lp_freep) char *newer = NULL;
        size_t older_size = 0;
        size_t newer_size = 0;
        FILE *older_list = lp_memory_stream(&older, &older_size);
        FILE *newer_list = lp_memory_stream(&newer, &newer_size);
        int rc = sort_ciphers(context->ssl, ciphers, older_list, newer_list, err);
        fclose(older_list);
        fclose(newer_list);
        if (rc < 0)
            return rc;
        has_older = has_older && older_size && SSL_CTX_set_cipher_list(context->ssl, older);
        has_newer = has_newer && newer_size && SSL_CTX_set_ciphersuites(context->ssl, newer);
        ERR_clear_error();
    }
    if (!has_older && !has_newer)
        return lp_error_invalid(err, "none of these is a cipher of the TLS version to be used");
    if (version != LP_TLS_ANY_VERSION || !has_older)
        SSL_CTX_set_min_proto_version(context->ssl, has_older ? TLS1_2_VERSION : TLS1_3_VERSION);
    if (!has_newer)
        SSL_CTX_set_max_proto_version(context->ssl, TLS1_2_VERSION);
    return 0;
}

static int keep_session(SSL *ssl, SSL_SESSION *session)
{
    struct lp_tls *tls = BIO_get_data(SSL_get_rbio(ssl));
    SSL_SESSION_free(tls->session);
    tls->session = session;
    return 1;
}

void lp_tls_context_resume_sessions(struct lp_tls_context *context)
{
    SSL_CTX_set_session_cache_mode(context->ssl,
                                   SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL_STORE);
    SSL_CTX_sess_set_new_cb(context->ssl, keep_session);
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
    if (!tls)
        return;
    SSL_free(tls->ssl);
    SSL_SESSION_free(tls->session);
    free(tls);
}

void lp_tls_begin(struct lp_tls *tls)
{
    if (tls->ssl) /* Or else OpenSSL would mark its session as not to be resumed. */
        SSL_set_shutdown(tls->ssl, SSL_SENT_SHUTDOWN | SSL_RECEIVED_SHUTDOWN);
    SSL_free(tls->ssl);
    tls->input_size = tls->output_size = 0;
    tls->ssl = SSL_new(tls->context->ssl);
    BIO *bio = BIO_new(tls->context->memory);
    if (!tls->ssl || !bio)
        abort(); /* Out of memory, as in lp_alloc(). */
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls->ssl, bio, bio);
    if (!tls->host) {
        SSL_set_accept_state(tls->ssl);
        return;
    }
    SSL_set_connect_state(tls->ssl);
    if (SSL_set_alpn_protos(tls->ssl, (const uint8_t *)tls->alpn, (unsigned)strlen(tls->alpn)))
        abort();
    if (tls->session)
        SSL_set_session(tls->ssl, tls->session);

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
    tls->lacks_protocol =
        ERR_GET_REASON(ERR_peek_error()) == SSL_R_TLSV1_ALERT_NO_APPLICATION_PROTOCOL;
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

bool lp_tls_lacks_protocol(const struct lp_tls *tls)
{
    return tls->lacks_protocol;
}

bool lp_tls_chose_http2(const struct lp_tls *tls)
{
    const uint8_t *name = NULL;
    unsigned size = 0;
    SSL_get0_alpn_selected(tls->ssl, &name, &size);
    return size == 2 && memcmp(name, "h2", 2) == 0;
}

bool lp_tls_is_resumed(const struct lp_tls *tls)
{
    return SSL_session_reused(tls->ssl);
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
