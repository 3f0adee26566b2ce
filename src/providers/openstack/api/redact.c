#include "providers/openstack/api/redact.h"

#include <ctype.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

#define SHORT_BYTES 8

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char **secrets;
static size_t secret_count;

void lp_os_redact_add(const char *secret)
{
    if (!secret || !*secret)
        return;
    pthread_mutex_lock(&lock);
    *LP_APPEND(secrets, secret_count) = lp_strdup(secret);
    pthread_mutex_unlock(&lock);
}

/* The length of the longest secret that begins at `at`, or 0. */
static size_t secret_at(const char *text, const char *at)
{
    size_t longest = 0;
    for (size_t i = 0; i < secret_count; i++) {
        size_t length = *at == *secrets[i] ? strlen(secrets[i]) : 0;
        if (length <= longest || strncmp(at, secrets[i], length) != 0)
            continue;
        bool in_word =
            (at > text && isalnum((unsigned char)at[-1])) || isalnum((unsigned char)at[length]);
        if (length >= SHORT_BYTES || !in_word)
            longest = length;
    }
    return longest;
}

char *lp_os_redact(const char *text)
{
    char *copy;
    size_t size;
    FILE *out = lp_memory_stream(&copy, &size);
    pthread_mutex_lock(&lock);
    for (const char *at = text; *at;) {
        size_t length = secret_at(text, at);
        if (length > 0)
            fputs("***", out);
        else
            fputc(*at, out);
        at += LP_MAX(length, 1);
    }
    pthread_mutex_unlock(&lock);
    fclose(out);
    return copy;
}
