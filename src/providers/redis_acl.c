#include "providers/redis_acl.h"

#include <openssl/sha.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/memory.h"

static char *hex(const uint8_t *bytes, size_t size)
{
    char *text = lp_alloc(2 * size + 1);
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return text;
}

char *lp_sha256_hex(const void *data, size_t size)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256(data, size, digest);
    return hex(digest, sizeof digest);
}

char *lp_redis_rules(const char *coordinator_password, const char *agent_password,
                     const char *redis_6_run)
{
    LP_AUTO(lp_freep)
    char *coordinator = lp_sha256_hex(coordinator_password, strlen(coordinator_password));
    LP_AUTO(lp_freep) char *agent = lp_sha256_hex(agent_password, strlen(agent_password));
    LP_AUTO(lp_freep)
    char *rights =
        redis_6_run
            ? lp_format("~longpole:* resetchannels -@all +xadd|" LP_KEY_EVENTS, redis_6_run)
            : lp_strdup("%R~" LP_REDIS_DOWN "* %W~" LP_REDIS_UP "* resetchannels -@all +xadd");
    return lp_format("user default off resetpass resetkeys resetchannels -@all\n"
                     "user " LP_REDIS_COORDINATOR_USER " on #%s ~longpole:* resetchannels -@all "
                     "+ping +time +get +set +del +exists +pexpire +xadd +xread +xtrim\n"
                     "user " LP_REDIS_AGENT_USER " on #%s %s +ping +time +get +getrange +xread\n",
                     coordinator, agent, rights);
}

char *lp_redis_new_password(void)
{
    uint8_t bytes[24];
    if (getentropy(bytes, sizeof bytes) < 0)
        abort(); /* A password that can be guessed is worse than no run. */
    return hex(bytes, sizeof bytes);
}

bool lp_redis_is_name(const char *text)
{
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    return size > 0 && size <= LP_AGENT_NAME_MAX && text[size] == '\0' && text[0] != '.';
}
