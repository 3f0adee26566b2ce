#include "scale/readers/log/event.h"

#include <stdlib.h>

#include "base/memory.h"
#include "scale/readers/log/duration.h"

struct lp_log_rule {
    const char *text;
    const char *needle; /* Text that every match has, to spare most lines the pattern. */
    const char *name;   /* Where the pattern has no such group. */
    enum lp_log_event_kind kind;
    unsigned level;
    enum lp_log_router router;
    struct lp_pattern *pattern;
};

/* All of "1,5" or "0:00:02" is taken, so that its start cannot pass for the time. */
#define SECONDS "(?<duration>-?[0-9](?:[0-9A-Za-z]|[-.,:](?=[0-9]))*+)"
#define ROUTER " for (?<key>[^\\s,]+)"

/* Neutron's stock lines. Action 1 is a delete, though older agents call its end an update. */
static const struct lp_log_rule neutron_rules[] = {
    {"Starting router update" ROUTER ", action 1\\b", "Starting router", "router_update",
     LP_LOG_ENTRY, 0, LP_ROUTER_DELETED, NULL},
    {"Starting router update" ROUTER, "Starting router", "router_update", LP_LOG_ENTRY, 0,
     LP_ROUTER_UPDATED, NULL},
    {"Finished a router delete" ROUTER "(?:.*Time elapsed: " SECONDS ")?", "Finished a router",
     "router_update", LP_LOG_EXIT, 0, LP_ROUTER_DELETED, NULL},
    {"Finished a router update" ROUTER "(?:.*Time elapsed: " SECONDS ")?", "Finished a router",
     "router_update", LP_LOG_EXIT, 0, LP_ROUTER_UPDATED, NULL},
    {"Time-cost: call \\S+ function (?<name>\\S+) took " SECONDS, "Time-cost:", NULL, LP_LOG_EXIT,
     10, LP_ROUTER_NONE, NULL},
    {"\\] (?<name>[A-Za-z_]++(?: (?!for )[A-Za-z_]++(?![-0-9]))*+).*Time elapsed: " SECONDS,
     "Time elapsed:", NULL, LP_LOG_EXIT, 1, LP_ROUTER_NONE, NULL},
};

bool lp_log_has_events(struct lp_slice text)
{
    for (size_t i = 0; i < LP_COUNT(neutron_rules); i++)
        if (lp_slice_contains(text, neutron_rules[i].needle))
            return true;
    return lp_log_has_tag(text);
}

static int add_rule(struct lp_log_rules *rules, struct lp_log_rule rule, struct lp_error *err)
{
    int rc = lp_pattern_new(rule.text, &rule.pattern, err);
    if (rc == 0)
        *LP_APPEND(rules->rules, rules->count) = rule;
    return rc;
}

static int add_users(struct lp_log_rules *rules, const char *flag, struct lp_texts texts,
                     enum lp_log_event_kind kind, struct lp_error *err)
{
    for (size_t i = 0; i < texts.count; i++) {
        const struct lp_log_rule rule = {texts.items[i], "", "operation", kind, .level = 1};
        if (add_rule(rules, rule, err) < 0)
            return lp_error_wrap(err, -EINVAL, "%s", flag);
        const struct lp_pattern *pattern = rules->rules[rules->count - 1].pattern;
        if (strcmp(flag, "--duration") == 0 && !lp_pattern_has_group(pattern, "duration"))
            return lp_error_invalid(err, "%s: \"%s\" needs a group such as (?<duration>[0-9.]+)",
                                    flag, rule.text);
        if (texts.count > 1 && !lp_pattern_has_group(pattern, "name"))
            return lp_error_invalid(err, "%s: among several, \"%s\" needs a group (?<name>...)",
                                    flag, rule.text);
    }
    return 0;
}

/* Entry and exit could not pair if only one of them had a name, or a key. */
static int check_pair(const struct lp_log_rule *entry, const struct lp_log_rule *exit,
                      struct lp_error *err)
{
    static const char *const groups[] = {"name", "key", "level"};
    for (size_t i = 0; i < LP_COUNT(groups); i++)
        if (lp_pattern_has_group(entry->pattern, groups[i]) !=
            lp_pattern_has_group(exit->pattern, groups[i]))
            return lp_error_invalid(err, "only one of --entry and --exit has the group \"%s\"",
                                    groups[i]);
    return 0;
}

/* A bare word stands for its value in "word=VALUE" or "word: VALUE". All of "1,000" is taken,
 * so that it cannot pass for 1. */
static int field_pattern(const char *text, bool is_word, struct lp_pattern **out,
                         struct lp_error *err)
{
    LP_AUTO(lp_freep)
    char *value =
        lp_format("(?<![\\w.])\\Q%s\\E(?:=|: ?)['\"]?([\\w-]+(?:\\.[\\w-]+|,\\d+)*)", text);
    return lp_pattern_new(is_word ? value : text, out, err);
}

int lp_log_rules_init(struct lp_log_rules *rules, const struct lp_timings_options *options,
                      bool tagged_only, struct lp_error *err)
{
    if (!options->entries.count != !options->exits.count)
        return lp_error_invalid(err, "--entry and --exit need each other");
    if (add_users(rules, "--entry", options->entries, LP_LOG_ENTRY, err) < 0 ||
        add_users(rules, "--exit", options->exits, LP_LOG_EXIT, err) < 0 ||
        add_users(rules, "--duration", options->durations, LP_LOG_EXIT, err) < 0)
        return -EINVAL;
    if (options->entries.count == 1 && options->exits.count == 1 &&
        check_pair(&rules->rules[0], &rules->rules[1], err) < 0)
        return -EINVAL;
    rules->tagged = rules->count == 0;
    for (size_t i = 0; rules->tagged && !tagged_only && i < LP_COUNT(neutron_rules); i++)
        if (add_rule(rules, neutron_rules[i], err) < 0)
            return -EINVAL;

    const char *key = options->key;
    if (key && field_pattern(key, !strpbrk(key, "\\([{*+?|^$ "), &rules->key, err) < 0)
        return lp_error_wrap(err, -EINVAL, "--key");
    if (options->scale_field && field_pattern(options->scale_field, true, &rules->scale, err) < 0)
        return lp_error_wrap(err, -EINVAL, "--scale");
    return 0;
}

void lp_log_rules_done(struct lp_log_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        lp_pattern_free(rules->rules[i].pattern);
    free(rules->rules);
    lp_pattern_free(rules->key);
    lp_pattern_free(rules->scale);
}

/* Neutron's are seconds, whatever --unit says; but other programs write "Time elapsed: 12 ms". */
static void settle_stock_unit(struct lp_slice line, struct lp_log_event *event)
{
    event->unit = lp_slice_of("s");
    if (event->duration.size == 0)
        return;
    size_t size =
        lp_log_duration_size(lp_slice_after(line, (size_t)(event->duration.data - line.data)));
    event->duration.size = LP_MAX(event->duration.size, size);
}

static struct lp_log_event event_of(const struct lp_log_rule *rule, struct lp_slice line)
{
    const struct lp_pattern *match = rule->pattern;
    struct lp_log_event event = {
        .kind = rule->kind,
        .name = lp_pattern_has_group(match, "name") ? lp_pattern_group(match, "name")
                                                    : lp_slice_of(rule->name),
        .key = lp_pattern_group(match, "key"),
        .scale = lp_pattern_group(match, "scale"),
        .time = lp_pattern_group(match, "time"),
        .duration = lp_pattern_group(match, "duration"),
        .unit = lp_pattern_group(match, "unit"),
        .level = rule->level,
        .router = rule->router,
    };
    struct lp_slice level = lp_pattern_group(match, "level");
    if (level.size > 0 && lp_is_digit(level.data[0]))
        event.level = (unsigned)(level.data[0] - '0');
    if (*rule->needle)
        settle_stock_unit(line, &event);
    if (event.name.size == 0)
        event.kind = LP_LOG_MALFORMED;
    return event;
}

int lp_log_event_read(const struct lp_log_rules *rules, struct lp_slice line,
                      struct lp_log_event *out, struct lp_error *err)
{
    const struct lp_slice none = lp_slice_of("");
    *out = (struct lp_log_event){LP_LOG_NOTHING, none, none, none, none, none, none, 0, 0};
    if (rules->tagged)
        lp_log_read_tagged(line, out);
    int rc = 0;
    for (size_t i = 0; rc == 0 && out->kind == LP_LOG_NOTHING && i < rules->count; i++)
        if (lp_slice_contains(line, rules->rules[i].needle) &&
            (rc = lp_pattern_match(rules->rules[i].pattern, line)) > 0)
            *out = event_of(&rules->rules[i], line);
    if (rc >= 0 && out->kind != LP_LOG_NOTHING && rules->key && !out->router &&
        (rc = lp_pattern_match(rules->key, line)) > 0)
        out->key = lp_pattern_group(rules->key, NULL);
    if (rc >= 0 && out->kind != LP_LOG_NOTHING && rules->scale)
        out->scale =
            lp_pattern_match(rules->scale, line) > 0 ? lp_pattern_group(rules->scale, NULL) : none;
    return rc < 0 ? lp_error_invalid(err, "a pattern backtracks too much on this line") : 0;
}
