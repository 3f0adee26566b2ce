#include "scale/readers/log_syntax.h"

#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/time_unit.h"
#include "scale/readers/calls.h"
#include "scale/readers/log.h"
#include "text/json/parse.h"
#include "text/lines.h"
#include "text/number.h"
#include "text/scan.h"

/* Words that may stand before a timestamp: a file's name; a runtime's "stderr F"; a host and a
 * unit. */
enum {
    WORDS_BEFORE_MAX = 2
};

static inline const char *find(struct lp_slice text, const char *needle)
{
    return lp_scan_find(text, lp_slice_of(needle));
}

/* Takes the first word off `rest`; empty at its end. */
static inline struct lp_slice next_word(struct lp_slice *rest)
{
    const char *at = rest->data, *end = at + rest->size;
    while (at < end && lp_is_space(*at))
        at++;
    const char *start = at;
    for (; end - at >= (ptrdiff_t)sizeof(lp_bytes); at += sizeof(lp_bytes)) {
        unsigned mask = lp_scan_mask(lp_scan_load(at) <= ' ');
        if (mask) {
            at += __builtin_ctz(mask);
            break;
        }
    }
    while (at < end && !lp_is_space(*at))
        at++;
    *rest = (struct lp_slice){at, (size_t)(end - at)};
    return (struct lp_slice){start, (size_t)(at - start)};
}

struct lp_slice lp_log_plain_line(struct lp_slice line, char **buffer)
{
    if (!memchr(line.data, '\033', line.size) && !memchr(line.data, *LP_NO_BREAK_SPACE, line.size))
        return line;
    *buffer = lp_resize(*buffer, line.size, 1);
    size_t size = 0;
    for (size_t i = 0; i < line.size; i++) {
        if (lp_slice_starts(lp_slice_after(line, i), LP_NO_BREAK_SPACE)) {
            (*buffer)[size++] = ' ';
            i++;
        } else if (line.data[i] == '\033') {
            while (i < line.size && !isalpha((unsigned char)line.data[i]))
                i++;
        } else {
            (*buffer)[size++] = line.data[i];
        }
    }
    return (struct lp_slice){*buffer, size};
}

bool lp_log_timestamp_parse(struct lp_slice text, enum lp_date_order order,
                            struct lp_timestamp *out)
{
    *out = (struct lp_timestamp){.has_year = true, .has_time = true};
    return lp_timestamp_parse_number(text, &out->ns) ||
           (lp_timestamp_parse(text, order, out) && out->has_time);
}

static bool is_number(struct lp_slice word)
{
    for (size_t i = 0; i < word.size; i++)
        if (!lp_is_digit(word.data[i]))
            return false;
    return word.size > 0;
}

static struct lp_slice without_bracket(struct lp_slice text)
{
    text = lp_slice_trim(text);
    return lp_slice_starts(text, "[") ? lp_slice_trim(lp_slice_after(text, 1)) : text;
}

/* Takes a timestamp, and the few words before it, off `rest`. */
static bool take_timestamp(struct lp_slice *rest, enum lp_date_order order,
                           struct lp_timestamp *out)
{
    struct lp_slice at = *rest;
    for (int skipped = 0; skipped <= WORDS_BEFORE_MAX; skipped++, next_word(&at)) {
        at = without_bracket(at);
        size_t size = lp_timestamp_scan(at, order, out);
        if (size > 0 && out->has_time) {
            *rest = lp_slice_after(at, size);
            return true;
        }
    }
    return false;
}

/* Seconds with a fraction, as journalctl's short-unix and short-monotonic have. */
static bool take_seconds(struct lp_slice *rest, struct lp_timestamp *out)
{
    struct lp_slice at = without_bracket(*rest);
    struct lp_slice word = next_word(&at);
    if (word.size > 0 && (word.data[word.size - 1] == ']' || word.data[word.size - 1] == ':'))
        word.size--;
    *out = (struct lp_timestamp){.has_year = true, .has_time = true};
    if (!memchr(word.data, '.', word.size) || !lp_timestamp_parse_number(word, &out->ns))
        return false;
    *rest = at;
    return true;
}

static struct lp_slice process_of(struct lp_slice rest)
{
    struct lp_slice first = next_word(&rest);
    if (is_number(first))
        return first;
    struct lp_slice unit = next_word(&rest);
    if (lp_slice_contains(unit, "[") && lp_slice_contains(unit, "]:"))
        return (struct lp_slice){first.data, (size_t)(unit.data + unit.size - first.data)};
    return lp_slice_of("");
}

/* Newer releases put a global id before the request's own. */
static struct lp_slice request_of(struct lp_slice rest)
{
    struct lp_slice found = lp_slice_of("");
    const char *open = find(rest, " [");
    const char *close = open ? memchr(open, ']', (size_t)(rest.data + rest.size - open)) : NULL;
    if (!close)
        return found;
    struct lp_slice context = {open + 2, (size_t)(close - open - 2)};
    for (struct lp_slice word; (word = next_word(&context)).size > 0;)
        if (lp_slice_starts(word, "req-"))
            found = word;
    rest = lp_slice_after(rest, (size_t)(close + 1 - rest.data));
    if (found.size == 0 && lp_slice_is(next_word(&rest), "[instance:"))
        found = next_word(&rest);
    return found;
}

struct lp_log_prefix lp_log_prefix_read(struct lp_slice line, enum lp_date_order order)
{
    struct lp_log_prefix prefix = {.process = lp_slice_of("")};
    struct lp_slice rest = line;
    prefix.has_timestamp =
        take_seconds(&rest, &prefix.timestamp) || take_timestamp(&rest, order, &prefix.timestamp);
    if (prefix.has_timestamp)
        prefix.process = process_of(rest);

    /* The program's own timestamp is nearer the event than that of whatever collected the line. */
    struct lp_timestamp inner;
    struct lp_slice after = rest;
    if (prefix.has_timestamp && !is_number(prefix.process) &&
        take_timestamp(&after, order, &inner) && is_number(process_of(after))) {
        prefix.timestamp = inner;
        if (prefix.process.size == 0)
            prefix.process = process_of(after);
        rest = after;
    }
    prefix.request = request_of(rest);
    return prefix;
}

bool lp_log_is_journal_record(struct lp_slice text)
{
    return lp_slice_starts(text, "{") &&
           lp_slice_contains(lp_lines_take(&text), "\"__REALTIME_TIMESTAMP\"");
}

static const char *text_or(const json_t *record, const char *key, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(record, key));
    return text ? text : otherwise;
}

/* The sender's timestamp, where there is one, is nearer the event than the journal's. */
static void put_prefix(FILE *out, const json_t *record)
{
    const char *timestamp =
        text_or(record, "_SOURCE_REALTIME_TIMESTAMP", text_or(record, "__REALTIME_TIMESTAMP", ""));
    int64_t us = 0;
    if (lp_number_parse_integer(lp_slice_of(timestamp), &us) && us >= 0)
        fprintf(out, "%" PRId64 ".%06" PRId64 " ", us / 1000000, us % 1000000);
    fprintf(out, "%s unit[%s]: ", text_or(record, "_HOSTNAME", "host"),
            text_or(record, "_PID", ""));
}

/* A message with colour codes, or anything else unprintable, is a list of its bytes. */
static void put_message(FILE *out, const json_t *record)
{
    const json_t *bytes = json_object_get(record, "MESSAGE");
    fputs(text_or(record, "MESSAGE", ""), out);
    for (size_t i = 0; i < json_array_size(bytes); i++) {
        json_int_t byte = json_integer_value(json_array_get(bytes, i));
        fputc(byte > 0 && byte < 256 ? (int)byte : ' ', out);
    }
}

int lp_log_journal_line(struct lp_slice *line, char **buffer, struct lp_error *err)
{
    json_t *record = lp_json_load(*line, 0, NULL);
    if (!record)
        return lp_error_invalid(err, "this journal record is cut short, or is not JSON");
    free(LP_TAKE(*buffer));
    size_t size = 0;
    FILE *out = lp_memory_stream(buffer, &size);
    put_prefix(out, record);
    put_message(out, record);
    fclose(out);
    json_decref(record);
    *line = (struct lp_slice){*buffer, size};
    return 0;
}

/* Durations as logs state them: "12ms", "0.5 seconds", "1m30s", "1 min 30 s". */

static double unit_seconds(struct lp_slice unit)
{
    return lp_slice_is_like(unit, "m") ? 60 : lp_time_unit_seconds(unit);
}

static size_t skip_spaces(struct lp_slice text, size_t at)
{
    while (at < text.size && text.data[at] == ' ')
        at++;
    return at;
}

static size_t skip_letters(struct lp_slice text, size_t at)
{
    while (at < text.size && (isalpha((unsigned char)text.data[at]) || (text.data[at] & 0x80) != 0))
        at++;
    return at;
}

static size_t scan(struct lp_slice text, double *out_s)
{
    size_t size = 0;
    double larger_s = INFINITY, number = 0;
    *out_s = 0;
    for (size_t at = 0; at == 0 || (at < text.size && lp_is_digit(text.data[at]));) {
        size_t digits = lp_number_scan(lp_slice_after(text, at), &number);
        size_t start = skip_spaces(text, at + digits), end = skip_letters(text, start);
        double unit_s = unit_seconds((struct lp_slice){text.data + start, end - start});
        if (digits == 0 || !(unit_s > 0 && unit_s < larger_s))
            break;
        *out_s += number * unit_s;
        larger_s = unit_s;
        size = end;
        at = skip_spaces(text, end);
    }
    return size;
}

/* The size of the duration that the text starts with, if each part has its unit and a word ends
 * with it; else 0. */
static size_t duration_size(struct lp_slice text)
{
    double seconds;
    size_t size = scan(text, &seconds);
    return size == text.size || strchr(" \t,.:;)]", text.data[size]) ? size : 0;
}

double lp_log_duration_of(const struct lp_log_event *event, double bare_unit_s)
{
    const struct lp_slice text = lp_slice_trim(event->duration);
    double number = NAN;
    if (!lp_number_parse(text, &number))
        return text.size > 0 && scan(text, &number) == text.size ? number : NAN;
    if (event->unit.size == 0)
        return number * (bare_unit_s > 0 ? bare_unit_s : 1);
    double unit_s = unit_seconds(event->unit);
    return unit_s > 0 ? number * unit_s : NAN;
}

/* The lines that the default syntax tags with "instrument:". */

#define TAG "instrument"

/* Gives what follows the tag's colon. */
static bool find_tag(struct lp_slice text, struct lp_slice *out_message, unsigned *out_level)
{
    for (const char *at; (at = find(text, TAG));) {
        text = lp_slice_after(text, (size_t)(at - text.data) + strlen(TAG));
        size_t digits = text.size > 0 && lp_is_digit(text.data[0]);
        if (text.size > digits && text.data[digits] == ':') {
            *out_level = digits ? (unsigned)(text.data[0] - '0') : 1;
            *out_message = lp_slice_after(text, digits + 1);
            return true;
        }
    }
    return false;
}

bool lp_log_is_instrument_line(struct lp_slice text)
{
    unsigned level = 0;
    return find_tag(text, &text, &level);
}

/* oslo.log ends a DEBUG line with "FUNCTION FILE:LINE", or "{{(pid=N) FUNCTION FILE:LINE}}". */
static struct lp_slice without_code_location(struct lp_slice message)
{
    static const char *const starts[] = {" {{(pid=", " from (pid="};
    const bool has_bracket = memchr(message.data, '(', message.size) != NULL;
    for (size_t i = 0; has_bracket && i < LP_COUNT(starts); i++) {
        const char *at = find(message, starts[i]);
        if (at)
            return (struct lp_slice){message.data, (size_t)(at - message.data)};
    }
    message = lp_slice_trim(message);
    const char *file = memrchr(message.data, ' ', message.size);
    if (!file || !lp_slice_contains(lp_slice_after(message, (size_t)(file - message.data)), ".py:"))
        return message;
    const char *function = memrchr(message.data, ' ', (size_t)(file - message.data));
    return (struct lp_slice){message.data, function ? (size_t)(function - message.data) : 0};
}

static bool is_stop(char c)
{
    return c == ',' || c == '.' || c == ':' || c == ';';
}

static struct lp_slice next_bare_word(struct lp_slice *rest)
{
    struct lp_slice word = next_word(rest);
    while (word.size > 1 && is_stop(word.data[word.size - 1]))
        word.size--;
    return word;
}

static inline bool is_among(struct lp_slice word, const struct lp_slice *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (list[i].size == word.size && (*word.data | 0x20) == *list[i].data &&
            strncasecmp(list[i].data, word.data, word.size) == 0)
            return true;
    return false;
}

#define WORD(text)                                                                                 \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }
#define IS_AMONG(word, list) is_among(word, list, LP_COUNT(list))

static const struct lp_slice entry_verbs[] = {WORD("enter"), WORD("entering"), WORD("entry"),
                                              WORD("start"), WORD("starting"), WORD("begin")};
static const struct lp_slice exit_verbs[] = {WORD("exit"),     WORD("exiting"), WORD("leave"),
                                             WORD("leaving"),  WORD("end"),     WORD("finish"),
                                             WORD("finished"), WORD("done")};
static const struct lp_slice key_words[] = {WORD("key"), WORD("id")};
static const struct lp_slice scale_words[] = {WORD("scale"), WORD("n")};
static const struct lp_slice prepositions[] = {WORD("for"), WORD("with")};

static enum lp_log_event_kind kind_of_verb(struct lp_slice word)
{
    if (IS_AMONG(word, entry_verbs))
        return LP_LOG_ENTRY;
    if (IS_AMONG(word, exit_verbs))
        return LP_LOG_EXIT;
    return LP_LOG_MALFORMED;
}

static void read_setting(struct lp_slice word, const char *equals, struct lp_log_event *event)
{
    const struct lp_slice name = {word.data, (size_t)(equals - word.data)};
    const struct lp_slice value = lp_slice_after(word, name.size + 1);
    if (IS_AMONG(name, key_words))
        event->key = value;
    else if (IS_AMONG(name, scale_words))
        event->scale = value;
    else if (lp_slice_is_like(name, "at"))
        event->time = value;
}

/* "12ms", "12 ms" or "1m 30s". A word that is no unit is kept as one, so that it is counted. */
static void read_duration(struct lp_slice *rest, struct lp_log_event *event)
{
    const struct lp_slice text = lp_slice_trim(*rest);
    size_t size = duration_size(text);
    if (size > 0) {
        event->duration = (struct lp_slice){text.data, size};
        event->kind = LP_LOG_EXIT;
        *rest = lp_slice_after(text, size);
        return;
    }
    event->duration = next_bare_word(rest);
    struct lp_slice after = *rest;
    struct lp_slice word = next_bare_word(&after);
    /* The 500 of "1 500 ms" is no id. */
    bool is_id = lp_call_name_is_id(word) && duration_size(lp_slice_trim(*rest)) == 0;
    double number;
    if (lp_number_parse(event->duration, &number) && !lp_slice_contains(word, "=") &&
        !IS_AMONG(word, prepositions) && !is_id) {
        event->unit = word;
        *rest = after;
    }
    event->kind = event->duration.size > 0 ? LP_LOG_EXIT : LP_LOG_MALFORMED;
}

/* Reads "instrument2: enter NAME key=K scale=N". Leaves `event` alone without the tag. */
static void read_tagged(struct lp_slice line, struct lp_log_event *event)
{
    struct lp_slice rest;
    if (!find_tag(line, &rest, &event->level))
        return;
    rest = without_code_location(rest);
    event->kind = LP_LOG_MALFORMED;
    struct lp_slice verb = lp_slice_of("");
    bool name_ended = false;
    for (struct lp_slice word; (word = next_bare_word(&rest)).size > 0;) {
        const char *equals = memchr(word.data, '=', word.size);
        if (equals) {
            read_setting(word, equals, event);
        } else if (lp_slice_is_like(word, "took")) {
            read_duration(&rest, event);
            if (event->name.size == 0) /* "start took 3ms" times an operation named "start". */
                event->name = verb;
        } else if (event->kind == LP_LOG_MALFORMED && kind_of_verb(word) != LP_LOG_MALFORMED) {
            event->kind = kind_of_verb(word);
            verb = word;
        } else if (lp_call_name_is_id(word) || lp_slice_starts(word, "req-")) {
            event->key = event->key.size > 0 ? event->key : word;
        } else if (!name_ended && !IS_AMONG(word, prepositions)) {
            const char *start = event->name.size > 0 ? event->name.data : word.data;
            event->name = (struct lp_slice){start, (size_t)(word.data + word.size - start)};
            continue;
        }
        name_ended = event->name.size > 0;
    }
    if (event->name.size == 0)
        event->kind = LP_LOG_MALFORMED;
}

enum group {
    NAME,
    KEY,
    SCALE,
    TIME,
    DURATION,
    UNIT,
    LEVEL,
    REQUEST_GROUP,
    GROUP_COUNT
};

static const char *const group_names[GROUP_COUNT] = {"name",     "key",  "scale", "time",
                                                     "duration", "unit", "level", "request"};

struct rule_text {
    const char *text;
    const char *needle; /* Text that every match has, to spare most lines the pattern. */
    const char *name;   /* Where the pattern has no such group. */
    enum lp_log_event_kind kind;
    unsigned level;
    enum lp_log_router router;
};

struct lp_log_rule {
    struct rule_text is;
    struct lp_slice needle;
    bool same_needle; /* As the rule before. */
    char rare; /* A byte of the needle that most lines lack, and that is quicker to look for. */
    struct lp_pattern *pattern;
    int groups[GROUP_COUNT];
};

/* All of "1,5" or "0:00:02" is taken, so that its start cannot pass for the time. */
#define SECONDS "(?<duration>-?[0-9](?:[0-9A-Za-z]|[-.,:](?=[0-9]))*+)"
#define ROUTER " for (?<key>[^\\s,]+)"

/* Neutron's stock lines. Action 1 is a delete, though older agents call its end an update. */
static const struct rule_text neutron_rules[] = {
    {"Starting router update" ROUTER ", action 1\\b", "Starting router", "router_update",
     LP_LOG_ENTRY, 0, LP_ROUTER_DELETED},
    {"Starting router update" ROUTER, "Starting router", "router_update", LP_LOG_ENTRY, 0,
     LP_ROUTER_UPDATED},
    {"Finished a router delete" ROUTER "(?:.*Time elapsed: " SECONDS ")?", "Finished a router",
     "router_update", LP_LOG_EXIT, 0, LP_ROUTER_DELETED},
    {"Finished a router update" ROUTER "(?:.*Time elapsed: " SECONDS ")?", "Finished a router",
     "router_update", LP_LOG_EXIT, 0, LP_ROUTER_UPDATED},
    {"Time-cost: call \\S+ function (?<name>\\S+) took " SECONDS, "Time-cost:", NULL, LP_LOG_EXIT,
     10, LP_ROUTER_NONE},
    {"\\] (?<name>[A-Za-z_]++(?: (?!for )[A-Za-z_]++(?![-0-9]))*+).*Time elapsed: " SECONDS,
     "Time elapsed:", NULL, LP_LOG_EXIT, 1, LP_ROUTER_NONE},
};

#define REQUEST "(?<name>(?<request>GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|COPY) /[^\\s\"]*+)"

/* Requests as eventlet's server, Nova's request log and uWSGI write them, and Nova's "Took 19.05
 * seconds to build instance", which holds the other such steps of its request. */
static const struct rule_text service_rules[] = {
    {"\"" REQUEST "(?: HTTP/[0-9.]+)?\" status: .*? time: " SECONDS, "\" status: ", NULL,
     LP_LOG_EXIT, 0, LP_ROUTER_NONE},
    {"\"" REQUEST " HTTP/[0-9.]+\" +\\d{3} +\\d+ +(?<duration>\\d+\\.\\d+)\\s*$", " HTTP/", NULL,
     LP_LOG_EXIT, 0, LP_ROUTER_NONE},
    {REQUEST " => generated \\d+ bytes in (?<duration>\\d+) (?<unit>ms)ecs", "=> generated", NULL,
     LP_LOG_EXIT, 0, LP_ROUTER_NONE},
    {"\\] Took " SECONDS " seconds to (?<name>build instance)", "] Took ", NULL, LP_LOG_EXIT, 0,
     LP_ROUTER_NONE},
    {"\\] Took " SECONDS " seconds to (?<name>[A-Za-z]++(?: [A-Za-z]++(?![-0-9]))*+)", "] Took ",
     NULL, LP_LOG_EXIT, 1, LP_ROUTER_NONE},
};

bool lp_log_has_events(struct lp_slice text)
{
    for (size_t i = 0; i < LP_COUNT(neutron_rules); i++)
        if (lp_slice_contains(text, neutron_rules[i].needle))
            return true;
    return lp_slice_contains(text, service_rules[0].needle) ||
           lp_slice_contains(text, service_rules[2].needle) || lp_log_is_instrument_line(text);
}

static int add_rule(struct lp_log_rules *rules, struct rule_text text, struct lp_error *err)
{
    struct lp_log_rule rule = {text, .needle = lp_slice_of(text.needle)};
    rule.same_needle =
        rules->count > 0 && lp_slice_equal(rules->rules[rules->count - 1].needle, rule.needle);
    const char *rare = strpbrk(text.needle, "ABCDEFGHIJKLMNOPQRSTUVWXYZ\">");
    rule.rare = *(rare ? rare : text.needle);
    int rc = lp_pattern_new(text.text, &rule.pattern, err);
    for (size_t i = 0; rc == 0 && i < GROUP_COUNT; i++)
        rule.groups[i] = lp_pattern_group_number(rule.pattern, group_names[i]);
    if (rc == 0)
        *LP_APPEND(rules->rules, rules->count) = rule;
    return rc;
}

static int add_users(struct lp_log_rules *rules, const char *flag, struct lp_texts texts,
                     enum lp_log_event_kind kind, struct lp_error *err)
{
    for (size_t i = 0; i < texts.count; i++) {
        const struct rule_text rule = {texts.items[i], "", "operation", kind, .level = 1};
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
                      enum lp_log_stock stock, struct lp_error *err)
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
    for (size_t i = 0;
         rules->tagged && stock >= LP_LOG_STOCK_NEUTRON && i < LP_COUNT(neutron_rules); i++)
        if (add_rule(rules, neutron_rules[i], err) < 0)
            return -EINVAL;
    for (size_t i = 0; rules->tagged && stock == LP_LOG_STOCK_ALL && i < LP_COUNT(service_rules);
         i++)
        if (add_rule(rules, service_rules[i], err) < 0)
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

/* Stock lines are in seconds, whatever --unit says; but other programs write "Time elapsed: 12 ms".
 */
static void resolve_stock_unit(struct lp_slice line, struct lp_log_event *event)
{
    event->unit = lp_slice_of("s");
    if (event->duration.size == 0)
        return;
    size_t size = duration_size(lp_slice_after(line, (size_t)(event->duration.data - line.data)));
    event->duration.size = LP_MAX(event->duration.size, size);
}

static struct lp_log_event event_of(const struct lp_log_rule *rule, struct lp_slice line)
{
    const struct lp_pattern *match = rule->pattern;
    struct lp_log_event event = {
        .kind = rule->is.kind,
        .name = rule->groups[NAME] > 0 ? lp_pattern_group_at(match, rule->groups[NAME])
                                       : lp_slice_of(rule->is.name),
        .key = lp_pattern_group_at(match, rule->groups[KEY]),
        .scale = lp_pattern_group_at(match, rule->groups[SCALE]),
        .time = lp_pattern_group_at(match, rule->groups[TIME]),
        .duration = lp_pattern_group_at(match, rule->groups[DURATION]),
        .unit = lp_pattern_group_at(match, rule->groups[UNIT]),
        .level = rule->is.level,
        .router = rule->is.router,
        .has_ids = rule->needle.size > 0 && rule->groups[REQUEST_GROUP] > 0,
    };
    struct lp_slice level = lp_pattern_group_at(match, rule->groups[LEVEL]);
    if (level.size > 0 && lp_is_digit(level.data[0]))
        event.level = (unsigned)(level.data[0] - '0');
    if (rule->needle.size > 0 && event.unit.size == 0)
        resolve_stock_unit(line, &event);
    if (event.name.size == 0)
        event.kind = LP_LOG_MALFORMED;
    return event;
}

int lp_log_event_read(const struct lp_log_rules *rules, struct lp_slice line,
                      struct lp_log_event *out, struct lp_error *err)
{
    const struct lp_slice none = lp_slice_of("");
    *out = (struct lp_log_event){LP_LOG_NOTHING, none, none, none, none, none, none, .level = 0};
    if (rules->tagged)
        read_tagged(line, out);
    int rc = 0;
    bool has_rare = false, has_needle = false;
    for (size_t i = 0; rc == 0 && out->kind == LP_LOG_NOTHING && i < rules->count; i++) {
        const struct lp_log_rule *rule = &rules->rules[i];
        if (i == 0 || rule->rare != rule[-1].rare)
            has_rare = memchr(line.data, rule->rare, line.size) != NULL;
        if (!rule->same_needle)
            has_needle = rule->needle.size == 0 || (has_rare && lp_scan_find(line, rule->needle));
        if (has_needle && (rc = lp_pattern_match(rule->pattern, line)) > 0)
            *out = event_of(rule, line);
    }
    if (rc >= 0 && out->kind != LP_LOG_NOTHING && rules->key && !out->router &&
        (rc = lp_pattern_match(rules->key, line)) > 0)
        out->key = lp_pattern_group(rules->key, NULL);
    if (rc >= 0 && out->kind != LP_LOG_NOTHING && rules->scale)
        out->scale =
            lp_pattern_match(rules->scale, line) > 0 ? lp_pattern_group(rules->scale, NULL) : none;
    return rc < 0 ? lp_error_invalid(err, "a pattern backtracks too much on this line") : 0;
}
