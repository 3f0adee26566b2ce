/* What a provider must know to start a Redis and the agents that use it.
 *
 * A Redis is named by a URL: redis[s]://[USER[:PASSWORD]@]HOST[:PORT][/DB][?ca=FILE|?pin=SHA256].
 * rediss is TLS. It trusts the system's authorities; with `ca`, those in the file; with `pin`, only
 * the certificate whose DER form has that SHA-256 (64 hex digits), whatever names it bears. The
 * option socket=PATH puts a Unix socket in place of the host and port; "@" begins an abstract one.
 * A URL with no password takes LP_REDIS_PASSWORD_VARIABLE from the environment. The coordinator's
 * URL never leaves the process, so a provider puts that password in it.
 *
 * A provider starts each agent so, with the agents' password in LP_REDIS_PASSWORD_VARIABLE:
 *
 *     longpole agent --redis redis://agent@HOST:PORT --fleet RUN_ID --name NAME --once
 *                    [--host LABEL] [--target URL] [--allow CIDR]... [--storage PATH]
 *                    [--destroy DEVICE] [--patience 60s]
 *
 *   --name      Unique in the fleet: up to 64 letters, digits, ".", "_" and "-".
 *   --host      The physical host, by which the slow tail is grouped. Default: the host name.
 *   --target    Its paired server, for an http job with no url; --allow must cover it. Without it,
 *               such a job gets a target inside the agent.
 *   --allow     Where it may send load. Default: loopback alone.
 *   --storage   The only place that disk jobs touch. Without it they are refused.
 *   --once      Exit, with status 0, when the first run that it joins ends. An orphan (Redis or the
 *               coordinator silent for the plan's fleet timeout) stops its load, removes its files
 *               and exits with status 3.
 *   --patience  Exit with status 3 if no run has come by then. Default: wait for ever.
 *
 * SIGTERM stops the load, removes the files and exits. An agent retries a Redis that is not there
 * yet. It writes a line to standard error for each run, and nothing to standard output. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LP_REDIS_PASSWORD_VARIABLE "LONGPOLE_REDIS_PASSWORD"
#define LP_REDIS_COORDINATOR_USER "coordinator"
#define LP_REDIS_AGENT_USER "agent"

/* Only the coordinator writes under the first; agents only append under the second. */
#define LP_REDIS_DOWN "longpole:down:"
#define LP_REDIS_UP "longpole:up:"
/* A format, for a run's id: the stream that its agents append to. */
#define LP_KEY_EVENTS LP_REDIS_UP "run:%s:news"
/* A string, which agents' credentials can GET: the program that a provider's hosts fetch. */
#define LP_REDIS_BLOB_KEY LP_REDIS_DOWN "blob"

#define LP_AGENT_NAME_MAX 64

/* Three lines for redis.conf or an ACL file: the default user off, and the two above. They hold the
 * passwords' hashes only. A new string. They need Redis 7, unless `redis_6_run` gives the run's id.
 * Redis 6 cannot tell reading a key from writing it, so there agents may append to that run's
 * events alone, but can also read them. */
char *lp_redis_rules(const char *coordinator_password, const char *agent_password,
                     const char *redis_6_run);
/* The form in which passwords, certificates and the blob are checked. A new string. */
char *lp_sha256_hex(const void *data, size_t size);
/* 48 hex digits from the kernel's generator. A new string. */
char *lp_redis_new_password(void);
/* Whether it may name an agent, a fleet or a run, and so be part of a key or of a path. */
bool lp_redis_is_name(const char *text);
