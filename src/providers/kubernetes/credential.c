#include "providers/kubernetes/credential.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/process.h"
#include "plan/secrets.h"
#include "text/json/json.h"
#include "text/timestamp.h"

#define TOKEN_BYTES_MAX (1U << 20)
#define TOKEN_FILE_LIFE_NS (60 * LP_S)
/* The user may have to log in with a browser. */
#define PLUGIN_TIMEOUT_NS (300 * LP_S)
#define RENEW_AHEAD_NS (30 * LP_S)

void lp_kube_credential_done(struct lp_kube_credential *credential)
{
    free(credential->token);
    free(credential->certificate_pem);
    free(credential->key_pem);
    *credential = (struct lp_kube_credential){0};
}

void lp_kube_login_init(struct lp_kube_login *login, const struct lp_kube_config *config,
                        const struct lp_retry *policy)
{
    *login = (struct lp_kube_login){.config = config, .policy = policy};
    pthread_mutex_init(&login->lock, NULL);
}

void lp_kube_login_done(struct lp_kube_login *login)
{
    lp_kube_credential_done(&login->current);
    pthread_mutex_destroy(&login->lock);
}

bool lp_kube_login_renews(const struct lp_kube_login *login)
{
    return login->config->token_file || login->config->plugin.argv;
}

/* It goes into a header. */
static int take_token(const char *text, struct lp_kube_credential *credential, struct lp_error *err)
{
    const struct lp_slice token = lp_slice_trim(lp_slice_of(text));
    bool plain = token.size > 0;
    for (size_t i = 0; i < token.size; i++)
        plain &= !iscntrl((unsigned char)token.data[i]);
    if (!plain)
        return lp_error_invalid(err, "the token is empty, or is not one line of text");
    credential->token = lp_strndup(token.data, token.size);
    lp_secrets_remember(credential->token);
    return 0;
}

/* Plugins. */

static json_t *describe_cluster(const struct lp_kube_config *config)
{
    const char *pem = config->authority_pem;
    LP_AUTO(lp_freep)
    char *authority = pem ? lp_base64_encode((const uint8_t *)pem, strlen(pem)) : NULL;
    const char *extension = config->plugin.cluster_config;
    return json_pack("{ss ss* ss* ss* sb so*}", "server", config->server, "tls-server-name",
                     config->tls_server_name, "certificate-authority-data", authority, "proxy-url",
                     config->proxy_url, "insecure-skip-tls-verify", config->insecure, "config",
                     extension ? json_loads(extension, JSON_DECODE_ANY, NULL) : NULL);
}

static char *request_variable(const struct lp_kube_config *config, bool interactive)
{
    json_auto_t *request =
        json_pack("{ss ss s{sb so*}}", "kind", "ExecCredential", "apiVersion",
                  config->plugin.api_version, "spec", "interactive", interactive, "cluster",
                  config->plugin.wants_cluster ? describe_cluster(config) : NULL);
    LP_AUTO(lp_freep) char *text = json_dumps(request, JSON_COMPACT);
    return lp_format("KUBERNETES_EXEC_INFO=%s", text);
}

/* NULL where it is absent or empty. */
static const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && *text ? text : NULL;
}

static int read_expiry(const char *text, uint64_t *out_renew_ns, struct lp_error *err)
{
    struct lp_timestamp expiry;
    if (!lp_timestamp_parse(lp_slice_of(text), LP_DATE_ORDER_AUTO, &expiry))
        return lp_error_invalid(err, "its expirationTimestamp is not a time");
    const int64_t now_ns = (int64_t)lp_clock_ns(CLOCK_REALTIME);
    /* If it seems to be over already, our clock may be wrong: the server's 401 will tell. */
    if (expiry.ns > now_ns) {
        const uint64_t life_ns = (uint64_t)(expiry.ns - now_ns);
        *out_renew_ns = lp_now_ns() + life_ns - LP_MIN(life_ns / 2, RENEW_AHEAD_NS);
    }
    return 0;
}

static int read_plugin_reply(const struct lp_kube_plugin *plugin,
                             const struct lp_process_outcome *outcome,
                             struct lp_kube_credential *credential, uint64_t *out_renew_ns,
                             struct lp_error *err)
{
    json_auto_t *reply = json_loadb(outcome->out, outcome->out_size, 0, NULL);
    if (strcmp(text_in(reply, "kind") ?: "", "ExecCredential") != 0)
        return lp_error_invalid(err, "it did not print an ExecCredential in JSON");
    if (strcmp(text_in(reply, "apiVersion") ?: "", plugin->api_version) != 0)
        return lp_error_invalid(err, "its answer is not of %s, which the kubeconfig asks for",
                                plugin->api_version);
    const json_t *status = json_object_get(reply, "status");
    const char *token = text_in(status, "token");
    const char *expiry = text_in(status, "expirationTimestamp");
    credential->certificate_pem = lp_strdup(text_in(status, "clientCertificateData"));
    credential->key_pem = lp_strdup(text_in(status, "clientKeyData"));
    if (!credential->certificate_pem != !credential->key_pem || (!token && !credential->key_pem))
        return lp_error_invalid(err, "it gave neither a token nor a certificate with its key");
    int rc = token ? take_token(token, credential, err) : 0;
    return rc < 0 || !expiry ? rc : read_expiry(expiry, out_renew_ns, err);
}

static int run_plugin(const struct lp_kube_login *login, struct lp_kube_credential *credential,
                      uint64_t *out_renew_ns, struct lp_error *err)
{
    const struct lp_kube_plugin *plugin = &login->config->plugin;
    const bool interactive = plugin->may_ask && tcgetpgrp(STDIN_FILENO) == getpgrp();
    if (plugin->must_ask && !interactive)
        return lp_error_invalid(err, "its interactiveMode is Always, and there is no terminal");
    LP_AUTO(lp_freep) char *request = request_variable(login->config, interactive);
    LP_AUTO(lp_freep) const char **environment = NULL;
    size_t count = 0;
    for (char **variable = plugin->environment; *variable; variable++)
        *LP_APPEND(environment, count) = *variable;
    *LP_APPEND(environment, count) = request;
    *LP_APPEND(environment, count) = NULL;
    const struct lp_process_config command = {
        .argv = (const char *const *)plugin->argv,
        .environment = environment,
        .timeout_ns = PLUGIN_TIMEOUT_NS,
        .interruptible = !login->policy->uninterruptible,
        .shares_stderr = true,
        .shares_stdin = interactive,
    };
    LP_AUTO(lp_process_outcome_done) struct lp_process_outcome outcome = {0};
    int rc = lp_process_run(&command, &outcome, err);
    if (rc == -ENOENT)
        return lp_error_invalid(err, "there is no such program%s%s",
                                plugin->install_hint ? ". " : "", plugin->install_hint ?: "");
    LP_AUTO(lp_freep) char *failure = rc < 0 ? NULL : lp_process_failure(&outcome);
    if (failure)
        return lp_error_invalid(err, "it %s", failure);
    return rc < 0 ? rc : read_plugin_reply(plugin, &outcome, credential, out_renew_ns, err);
}

/* Renewal. */

static int fetch(const struct lp_kube_login *login, struct lp_kube_credential *credential,
                 uint64_t *out_renew_ns, struct lp_error *err)
{
    const struct lp_kube_config *config = login->config;
    if (config->plugin.argv) {
        int rc = run_plugin(login, credential, out_renew_ns, err);
        return rc < 0 ? lp_error_wrap(err, rc, "the credential plugin %s", config->plugin.argv[0])
                      : 0;
    }
    credential->certificate_pem = lp_strdup(config->certificate_pem);
    credential->key_pem = lp_strdup(config->certificate_pem ? config->key_pem : NULL);
    if (config->token_file) {
        *out_renew_ns = lp_now_ns() + TOKEN_FILE_LIFE_NS;
        LP_AUTO(lp_input_done) struct lp_input input = {0};
        int rc = lp_input_read(config->token_file, TOKEN_BYTES_MAX, &input, err);
        if (rc == 0 && (rc = take_token(input.data, credential, err)) < 0)
            lp_error_prefix(err, "%s", config->token_file);
        if (rc == 0 || !config->token)
            return rc;
    }
    return config->token ? take_token(config->token, credential, err) : 0;
}

static int renew(struct lp_kube_login *login, bool was_refused, struct lp_error *err)
{
    LP_AUTO(lp_kube_credential_done)
    struct lp_kube_credential fresh = {.number = login->current.number + 1};
    uint64_t renew_ns = LP_NEVER;
    if (fetch(login, &fresh, &renew_ns, err) == 0) {
        lp_kube_credential_done(&login->current);
        login->current = LP_MOVE(fresh);
        login->renew_ns = renew_ns;
        return 0;
    }
    if (was_refused)
        return lp_retry_check(login->policy, err) ?: -EKEYEXPIRED;
    /* The old one serves until the server refuses it. */
    login->renew_ns = lp_now_ns() + TOKEN_FILE_LIFE_NS;
    return 0;
}

int lp_kube_login_get(struct lp_kube_login *login, uint64_t refused, struct lp_kube_credential *out,
                      struct lp_error *err)
{
    pthread_mutex_lock(&login->lock);
    const struct lp_kube_credential *current = &login->current;
    const bool was_refused = current->number <= refused;
    int rc = was_refused || lp_now_ns() >= login->renew_ns ? renew(login, was_refused, err) : 0;
    if (rc == 0)
        *out = (struct lp_kube_credential){lp_strdup(current->token),
                                           lp_strdup(current->certificate_pem),
                                           lp_strdup(current->key_pem), current->number};
    pthread_mutex_unlock(&login->lock);
    return rc;
}
