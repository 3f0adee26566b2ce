#include "fleet/coordinator/registry.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

/* Bounds what hellos from made-up agents can cost. */
#define SPARE_NAMES 10000

void lp_registry_done(struct lp_registry *registry)
{
    for (size_t i = 0; i < registry->count; i++) {
        free(registry->members[i].host);
        free(registry->members[i].token);
        free(registry->members[i].public_key);
        free(registry->members[i].fault);
    }
    free(registry->members);
    free(registry->by_index);
    lp_interner_done(&registry->names);
}

static struct lp_member *find(const struct lp_registry *registry, const char *name)
{
    uint32_t number = lp_interner_find(&registry->names, lp_slice_of(name));
    return number == LP_NO_NAME ? NULL : &registry->members[number];
}

static struct lp_member *find_or_add(struct lp_registry *registry, const char *name)
{
    uint32_t number = lp_interner_add(&registry->names, lp_slice_of(name));
    if (number == registry->count)
        *LP_APPEND(registry->members, registry->count) = (struct lp_member){
            .name = lp_interner_text(&registry->names, number), .index = LP_NO_INDEX};
    return &registry->members[number];
}

void lp_registry_expect(struct lp_registry *registry, const char *name, const char *host)
{
    registry->by_name = true;
    struct lp_member *member = find_or_add(registry, name);
    if (!member->host)
        member->host = lp_strdup(host);
}

static bool is_present(const struct lp_member *member)
{
    return member->token && !member->fault;
}

void lp_registry_add_hello(struct lp_registry *registry, const struct lp_message *hello,
                           struct lp_warnings *warnings)
{
    const char *name = lp_message_name(hello, "agent");
    const char *token = lp_message_name(hello, "token");
    const char *host = lp_cursor_text(lp_cursor_field(hello->body, "host"));
    const char *key = lp_cursor_text(lp_cursor_field(hello->body, "key"));
    if (lp_cursor_failed(hello->body) || registry->by_index)
        return;
    bool has_room = !registry->by_name && registry->count < (size_t)registry->wanted + SPARE_NAMES;
    struct lp_member *member = has_room ? find_or_add(registry, name) : find(registry, name);
    if (!member)
        return;
    /* The later is kept, since the agent may have been restarted. */
    if (is_present(member) && strcmp(member->token, token) != 0)
        lp_warnings_add(warnings, "agent_name",
                        "more than one agent came as %s; only the last counts", name);
    registry->present += !is_present(member);
    free(member->token);
    free(LP_TAKE(member->fault));
    member->token = lp_strdup(token);
    free(member->public_key);
    member->public_key = lp_strndup(key, LP_MIN(strlen(key), 64));
    member->seen_ns = lp_now_ns();
    if (!member->host)
        member->host = lp_strndup(host, LP_MIN(strlen(host), 255));
}

struct lp_member *lp_registry_sender(struct lp_registry *registry, const struct lp_message *message)
{
    struct lp_member *member = find(registry, lp_message_name(message, "agent"));
    const char *token = lp_message_name(message, "token");
    if (!member || !is_present(member) || strcmp(member->token, token) != 0)
        return NULL;
    member->seen_ns = lp_now_ns();
    return !registry->by_index || member->index != LP_NO_INDEX ? member : NULL;
}

void lp_registry_lose(struct lp_registry *registry, struct lp_member *member, char *fault)
{
    registry->present -= is_present(member);
    free(member->fault);
    member->fault = fault;
}

struct lp_member *lp_registry_next_silent(const struct lp_registry *registry, uint64_t before_ns,
                                          size_t *index)
{
    while (*index < registry->count) {
        struct lp_member *member = &registry->members[(*index)++];
        if (is_present(member) && member->seen_ns < before_ns &&
            (!registry->by_index || member->index != LP_NO_INDEX))
            return member;
    }
    return NULL;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp((*(struct lp_member *const *)a)->name, (*(struct lp_member *const *)b)->name);
}

void lp_registry_assign_indexes(struct lp_registry *registry)
{
    /* No agent can have such a name. */
    while (registry->count < registry->wanted) {
        LP_AUTO(lp_freep) char *name = lp_format("#%zu", registry->count + 1);
        find_or_add(registry, name);
    }
    struct lp_member **sorted = registry->by_index =
        lp_alloc_array(registry->count, sizeof(struct lp_member *));
    size_t count = 0;
    for (size_t i = 0; i < registry->count; i++)
        if (is_present(&registry->members[i]))
            sorted[count++] = &registry->members[i];
    if (!registry->by_name)
        qsort(sorted, count, sizeof(struct lp_member *), by_name);
    for (size_t i = 0; i < registry->count; i++)
        if (!is_present(&registry->members[i]))
            sorted[count++] = &registry->members[i];
    for (uint32_t index = 0; index < registry->wanted; index++) {
        sorted[index]->index = index;
        if (!sorted[index]->token)
            sorted[index]->fault = lp_strdup("never came");
    }
}
