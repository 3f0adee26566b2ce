#include "providers/redis_setup.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>
#include <string.h>

#include "providers/redis_acl.h"

enum {
    DAY_S = 24 * 60 * 60
};

static X509 *sign_certificate(EVP_PKEY *key)
{
    X509 *certificate = X509_new();
    X509_NAME *name = certificate ? X509_get_subject_name(certificate) : NULL;
    /* Valid from yesterday, for a host whose clock is behind. */
    if (name && X509_set_version(certificate, X509_VERSION_3) &&
        ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) &&
        X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_S) &&
        X509_gmtime_adj(X509_getm_notAfter(certificate), 366L * DAY_S) &&
        X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const uint8_t *)"longpole", -1, -1,
                                   0) &&
        X509_set_issuer_name(certificate, name) && X509_set_pubkey(certificate, key) &&
        X509_sign(certificate, key, EVP_sha256()))
        return certificate;
    X509_free(certificate);
    return NULL;
}

static bool keep_certificate(struct lp_redis_setup *setup, X509 *certificate, EVP_PKEY *key)
{
    size_t size = 0;
    FILE *out = lp_memory_stream(&setup->certificate_pem, &size);
    bool written = PEM_write_X509(out, certificate);
    fclose(out);
    out = lp_memory_stream(&setup->key_pem, &size);
    written = written && PEM_write_PrivateKey(out, key, NULL, NULL, 0, NULL, NULL);
    fclose(out);

    uint8_t *der = NULL;
    int der_size = i2d_X509(certificate, &der);
    if (der_size > 0)
        setup->pin = lp_sha256_hex(der, (size_t)der_size);
    OPENSSL_free(der);
    return written && setup->pin;
}

int lp_redis_setup_init(struct lp_redis_setup *setup, bool tls, struct lp_error *err)
{
    *setup = (struct lp_redis_setup){
        .coordinator_password = lp_redis_new_password(),
        .agent_password = lp_redis_new_password(),
    };
    if (!tls)
        return 0;
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    X509 *certificate = key ? sign_certificate(key) : NULL;
    bool made = certificate && keep_certificate(setup, certificate, key);
    X509_free(certificate);
    EVP_PKEY_free(key);
    if (made)
        return 0;
    lp_redis_setup_done(setup);
    return lp_error_set(err, -EIO, "make a certificate for Redis: %s",
                        ERR_error_string(ERR_get_error(), NULL));
}

static void wipe(char *secret)
{
    if (secret)
        explicit_bzero(secret, strlen(secret));
    free(secret);
}

void lp_redis_setup_done(struct lp_redis_setup *setup)
{
    wipe(setup->coordinator_password);
    wipe(setup->agent_password);
    wipe(setup->key_pem);
    free(setup->certificate_pem);
    free(setup->pin);
    *setup = (struct lp_redis_setup){0};
}

uint32_t lp_redis_setup_connections(uint32_t agents)
{
    /* An agent that reconnects may be ahead of Redis in dropping its old connection. */
    return 2 * agents + 64;
}

char *lp_redis_setup_config(const struct lp_redis_setup *setup,
                            const struct lp_redis_listening *listening)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    fprintf(out, "bind %s\nport %u\n", listening->bind, listening->port);
    const char *folder = listening->folder ? listening->folder : ".";
    if (listening->tls_port)
        fprintf(out,
                "tls-port %u\ntls-cert-file %s/" LP_REDIS_CERTIFICATE_FILE "\n"
                "tls-key-file %s/" LP_REDIS_KEY_FILE "\n"
                "tls-auth-clients no\ntls-protocols TLSv1.3\n",
                listening->tls_port, folder, folder);
    if (listening->socket)
        fprintf(out, "unixsocket %s\nunixsocketperm 600\n", listening->socket);
    LP_AUTO(lp_freep)
    char *rules =
        lp_redis_rules(setup->coordinator_password, setup->agent_password, listening->redis_6_run);
    fprintf(out, "maxclients %u\ntcp-backlog 4096\nsave \"\"\nappendonly no\n%s",
            lp_redis_setup_connections(listening->agents), rules);
    fclose(out);
    return text;
}

static char *url_for(const char *user, const char *host, uint16_t port, const char *pin)
{
    bool v6 = strchr(host, ':') != NULL;
    return lp_format("redis%s://%s@%s%s%s:%u%s%s", pin ? "s" : "", user, v6 ? "[" : "", host,
                     v6 ? "]" : "", port, pin ? "?pin=" : "", pin ? pin : "");
}

char *lp_redis_setup_url(const struct lp_redis_setup *setup, const char *host, uint16_t port)
{
    char *user = lp_format(LP_REDIS_COORDINATOR_USER ":%s", setup->coordinator_password);
    char *url = url_for(user, host, port, setup->pin);
    wipe(user);
    return url;
}

char *lp_redis_setup_agent_url(const struct lp_redis_setup *setup, const char *host, uint16_t port,
                               bool tls)
{
    return url_for(LP_REDIS_AGENT_USER, host, port, tls ? setup->pin : NULL);
}
