/* The secrets and the configuration of a Redis that a provider starts, wherever that is. It has
 * two users with fresh passwords (providers/redis_acl.h) and, for a coordinator that must cross
 * an outside network, a fresh certificate that the coordinator's URL pins.
 *
 * On this machine, it runs in its own session, so that a thousand busy agents cannot starve it
 * where the kernel divides CPU by session (`kernel.sched_autogroup_enabled`). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Relative to the folder that Redis runs in, unless the listening names another. */
#define LP_REDIS_CERTIFICATE_FILE "redis.crt"
#define LP_REDIS_KEY_FILE "redis.key"

struct lp_redis_setup {
    char *coordinator_password, *agent_password;
    /* NULL without TLS. */
    char *certificate_pem, *key_pem; /* The key is for the Redis host alone. */
    char *pin;                       /* The SHA-256 of the certificate, in hex. */
};

struct lp_redis_listening {
    const char *bind;   /* Addresses, separated by spaces. */
    uint16_t port;      /* In the clear, for agents on an inside network; 0 for none. */
    uint16_t tls_port;  /* 0 for none. */
    const char *folder; /* Where the two files are; may be NULL. */
    const char *socket; /* A Unix socket for Redis's own user; may be NULL. */
    uint32_t agents;
    const char *redis_6_run; /* As for lp_redis_rules(). */
};

int lp_redis_setup_init(struct lp_redis_setup *setup, bool tls, struct lp_error *err);
/* Wipes the secrets. Accepts a zeroed struct. */
void lp_redis_setup_done(struct lp_redis_setup *setup);

/* How many connections a Redis must take for so many agents. */
uint32_t lp_redis_setup_connections(uint32_t agents);
/* A whole redis.conf, new. It holds the passwords' hashes only, and keeps nothing on disk. */
char *lp_redis_setup_config(const struct lp_redis_setup *setup,
                            const struct lp_redis_listening *listening);
/* The coordinator's URL, new, with its password; with TLS and the pin if there is a certificate.
 * `host` is a name or a numeric address. */
char *lp_redis_setup_url(const struct lp_redis_setup *setup, const char *host, uint16_t port);
/* The agents' URL, new, without their password. */
char *lp_redis_setup_agent_url(const struct lp_redis_setup *setup, const char *host, uint16_t port,
                               bool tls);
