/* Paths are counted in a tree of their segments. A segment is folded at once if it is spelled like
 * an id, and at the end if it is a rare one among many siblings, as user names and slugs are. */
#include "workloads/http/replay/patterns.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/interner.h"
#include "base/memory.h"

#define ID "{id}"

enum {
    NODES_MAX = 1 << 17,
    CHILDREN_MAX = 1024,
    DEPTH_MAX = 8,
    WORD_BYTES_MAX = 16,
    SEGMENT_BYTES_MAX = 32,
    EXTENSION_BYTES_MAX = 5,
    /* With more siblings than this, a segment must earn its name by its count and its share. */
    FEW_SIBLINGS = 16,
    COMMON_COUNT = 5,
    COMMON_ONE_IN = 50,
};

/* Node 0 is the root, whose children are methods. It also stands for paths that found no room. */
struct node {
    uint32_t parent, children, group;
    uint64_t passes, ends; /* Requests whose path goes through it, and ends at it. */
};

struct lp_replay_patterns {
    struct lp_interner keys; /* For each node: its parent's number, and its segment. */
    struct node *nodes;
    size_t count;
};

struct lp_replay_patterns *lp_replay_patterns_new(void)
{
    struct lp_replay_patterns *patterns = lp_alloc(sizeof *patterns);
    lp_interner_add(&patterns->keys, lp_slice_of(""));
    (void)LP_APPEND(patterns->nodes, patterns->count);
    return patterns;
}

void lp_replay_patterns_free(struct lp_replay_patterns *patterns)
{
    if (!patterns)
        return;
    lp_interner_done(&patterns->keys);
    free(patterns->nodes);
    free(patterns);
}

/* Words, in camelCase or joined by punctuation, with at most one digit, as in v2 and oauth2. */
static bool is_wording(struct lp_slice text)
{
    size_t digits = 0;
    size_t letters = 0;
    size_t capitals = 0;
    size_t word = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (!isalnum(byte) && byte != '-' && byte != '_' && byte != '.')
            return false;
        digits += isdigit(byte) != 0;
        letters += isalpha(byte) != 0;
        capitals += isupper(byte) != 0;
        word = isupper(byte) ? 1 : isalnum(byte) ? word + 1 : 0;
        bool inner_digit = isdigit(byte) &&
                           (word <= 1 || (i + 1 < text.size && isalnum((uint8_t)text.data[i + 1])));
        if (word > WORD_BYTES_MAX || inner_digit)
            return false;
    }
    return text.size <= SEGMENT_BYTES_MAX && digits <= 1 &&
           (capitals <= 1 || 4 * capitals <= letters);
}

static bool precedes_secret(struct lp_slice segment)
{
    static const char *const words[] = {"token",  "key",     "secret", "password",   "reset",
                                        "invite", "session", "verify", "confirm",    "activate",
                                        "share",  "hook",    "magic",  "unsubscribe"};
    char text[SEGMENT_BYTES_MAX + 1] = {0};
    memcpy(text, segment.data, LP_MIN(segment.size, SEGMENT_BYTES_MAX));
    for (size_t i = 0; i < LP_COUNT(words); i++)
        if (strcasestr(text, words[i]))
            return true;
    return false;
}

/* ".jpg" or ".woff2"; empty if the segment has none. */
static struct lp_slice extension_of(struct lp_slice segment)
{
    const char *dot = memrchr(segment.data, '.', segment.size);
    if (!dot || memchr(segment.data, '@', segment.size) || lp_slice_contains(segment, "%40"))
        return lp_slice_of("");
    struct lp_slice extension = lp_slice_after(segment, (size_t)(dot - segment.data));
    bool plain = extension.size > 1 && extension.size <= EXTENSION_BYTES_MAX + 1;
    for (size_t i = 1; plain && i < extension.size; i++)
        plain = islower((unsigned char)dot[i]) ||
                (i > 1 && i == extension.size - 1 && lp_is_digit(dot[i]));
    return plain ? extension : lp_slice_of("");
}

/* LP_NO_NAME if it is new and there is no room for it. */
static uint32_t find_child(struct lp_replay_patterns *patterns, uint32_t parent,
                           struct lp_slice stem, struct lp_slice extension, bool has_room)
{
    char text[sizeof parent + SEGMENT_BYTES_MAX + EXTENSION_BYTES_MAX + 1];
    char *end = mempcpy(mempcpy(text, &parent, sizeof parent), stem.data, stem.size);
    end = mempcpy(end, extension.data, extension.size);
    const struct lp_slice key = {text, (size_t)(end - text)};
    if (!has_room)
        return lp_interner_find(&patterns->keys, key);
    uint32_t child = lp_interner_add(&patterns->keys, key);
    if (child == patterns->count) {
        LP_APPEND(patterns->nodes, patterns->count)->parent = parent;
        patterns->nodes[parent].children++;
    }
    return child;
}

/* Half of the room is kept for folded segments. Gives 0 if there is none at all. */
static uint32_t descend(struct lp_replay_patterns *patterns, uint32_t parent,
                        struct lp_slice segment, bool is_secret)
{
    struct lp_slice extension = extension_of(segment);
    struct lp_slice stem = {segment.data, segment.size - extension.size};
    uint32_t child = LP_NO_NAME;
    if (parent == 0 || stem.size == 0 || (!is_secret && is_wording(stem)))
        child = find_child(patterns, parent, stem, extension,
                           patterns->count < NODES_MAX / 2 &&
                               patterns->nodes[parent].children < CHILDREN_MAX);
    if (child == LP_NO_NAME)
        child =
            find_child(patterns, parent, lp_slice_of(ID), extension, patterns->count < NODES_MAX);
    if (child == LP_NO_NAME)
        return 0;
    patterns->nodes[child].passes++;
    return child;
}

uint32_t lp_replay_patterns_add(struct lp_replay_patterns *patterns, struct lp_slice method,
                                struct lp_slice target)
{
    size_t end = 0;
    while (end < target.size && target.data[end] != '?' && target.data[end] != ';')
        end++;
    uint32_t node = descend(patterns, 0, method, false);
    bool is_secret = false;
    for (size_t at = 1, depth = 0; node != 0 && at <= end; depth++) {
        const char *slash = memchr(target.data + at, '/', end - at);
        struct lp_slice segment = {target.data + at,
                                   slash ? (size_t)(slash - target.data) - at : end - at};
        if (depth == DEPTH_MAX) {
            node = descend(patterns, node, lp_slice_of("..."), false);
            break;
        }
        node = descend(patterns, node, segment, is_secret);
        is_secret = precedes_secret(segment);
        at += segment.size + 1;
    }
    patterns->nodes[node].ends++;
    return node;
}

static bool is_rare(const struct node *node, const struct node *parent)
{
    return parent->children > FEW_SIBLINGS &&
           (node->passes < COMMON_COUNT || node->passes * COMMON_ONE_IN < parent->passes);
}

static char *pattern_of(const struct lp_replay_patterns *patterns, uint32_t number)
{
    char *text = lp_strdup("");
    while (number != 0) {
        const struct node *node = &patterns->nodes[number];
        struct lp_slice segment =
            lp_slice_after(lp_interner_slice(&patterns->keys, number), sizeof number);
        LP_AUTO(lp_freep) char *tail = text;
        if (node->parent == 0)
            text = lp_format("%.*s %s", LP_SLICE_ARGUMENTS(segment), tail);
        else if (segment.size > 0 && is_rare(node, &patterns->nodes[node->parent]))
            text = lp_format("/" ID "%.*s%s", LP_SLICE_ARGUMENTS(extension_of(segment)), tail);
        else
            text = lp_format("/%.*s%s", LP_SLICE_ARGUMENTS(segment), tail);
        number = node->parent;
    }
    return text;
}

struct tally {
    uint64_t count;
    uint32_t name;
};

static int commonest_first(const void *left, const void *right)
{
    const struct tally *a = left;
    const struct tally *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return a->name < b->name ? -1 : 1;
}

uint32_t lp_replay_patterns_name(struct lp_replay_patterns *patterns,
                                 char *names[LP_REPLAY_GROUPS_MAX])
{
    LP_AUTO(lp_interner_done) struct lp_interner texts = {0};
    LP_AUTO(lp_freep) struct tally *tallies = lp_alloc_array(patterns->count, sizeof *tallies);
    for (uint32_t i = 1; i < patterns->count; i++) {
        struct node *node = &patterns->nodes[i];
        if (node->ends == 0)
            continue;
        LP_AUTO(lp_freep) char *text = pattern_of(patterns, i);
        node->group = lp_interner_add(&texts, lp_slice_of(text));
        tallies[node->group].name = node->group;
        tallies[node->group].count += node->ends;
    }
    qsort(tallies, texts.count, sizeof *tallies, commonest_first);

    bool has_other = texts.count > LP_REPLAY_GROUPS_MAX || patterns->nodes[0].ends > 0;
    uint32_t named = LP_MIN(texts.count, LP_REPLAY_GROUPS_MAX - (uint32_t)has_other);
    LP_AUTO(lp_freep) uint32_t *groups = lp_alloc_array(texts.count + 1, sizeof *groups);
    for (uint32_t rank = 0; rank < texts.count; rank++) {
        groups[tallies[rank].name] = LP_MIN(rank, named);
        if (rank < named)
            names[rank] = lp_strdup(lp_interner_text(&texts, tallies[rank].name));
    }
    for (size_t i = 0; i < patterns->count; i++)
        patterns->nodes[i].group = i == 0 ? named : groups[patterns->nodes[i].group];
    if (has_other)
        names[named] = lp_strdup("other");
    return named + has_other;
}

uint32_t lp_replay_patterns_group(const struct lp_replay_patterns *patterns, uint32_t path)
{
    return patterns->nodes[path].group;
}
