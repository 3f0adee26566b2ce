#include "workloads/http/replay/replay.h"

#include <inttypes.h>

#include "base/atomic_file.h"
#include "base/clock.h"
#include "workloads/http/fixed_headers.h"
#include "workloads/http/pool.h"
#include "workloads/http/replay/recording.h"
#include "workloads/http/requests/message.h"
#include "workloads/http/target.h"

/* A longer wait for the next request comes from a wrong clock, or from two logs in one file. */
#define GAP_MAX_NS (LP_S * 24 * 3600)
#define LENGTH_MAX_NS (LP_S * 366 * 24 * 3600)

enum {
    STATUS_NOT_MODIFIED = 304
};

struct settings {
    const char *file;
    double speed;
    const struct lp_node *method_list, *host_list;
    char *methods, *hosts; /* Those lists, with commas. */
};

struct lp_replay_file {
    struct lp_replay_file *next;
    char *path;
    char *key; /* Says how it was filtered. */
    struct lp_recording recording;
};

/* For one step, and read by all its shards. */
struct replay {
    const struct lp_recording *recording;
    double speed;
    const char *file;
    char *prefix; /* The path of the job's URL. */
    char *authority;
    struct lp_buffer headers; /* The job's own, as lines. */
    uint32_t overridden;      /* A bit for each recorded header that the job gives itself. */
    bool closes;
};

struct slot {
    struct lp_http_exchange exchange;
    struct lp_http_request message;
    struct lp_buffer wire;
    struct lp_flow *flow;
    uint16_t recorded_status;
    uint64_t line;
};

struct wrong_reply {
    uint64_t line; /* 0 if there has been none. */
    uint16_t status, recorded_status;
};

/* For one flow. */
struct player {
    struct lp_spool_reader *reader;
    uint64_t to_skip; /* The other flows' records, before this one's next. */
    struct lp_spooled next;
    struct lp_buffer path, headers; /* Of the request being written. */
    struct wrong_reply first_wrong[LP_REPLAY_GROUPS_MAX];
    struct slot slots[];
};

/* The keys. */

static void settings_done(struct settings *settings)
{
    free(settings->methods);
    free(settings->hosts);
}

static int join_list(const struct lp_node *list, const char *key, char **out, struct lp_error *err)
{
    if (list->kind == LP_NODE_SCALAR) {
        *out = lp_strdup(list->text);
        return 0;
    }
    if (list->kind != LP_NODE_LIST || list->count == 0)
        return lp_node_invalid(list, err, "replay.%s: expected a list of names", key);
    for (size_t i = 0; i < list->count; i++) {
        if (!list->items[i]->text)
            return lp_node_invalid(list->items[i], err, "replay.%s: expected a name", key);
        LP_AUTO(lp_freep) char *before = *out;
        *out = lp_format("%s%s%s", i ? before : "", i ? "," : "", list->items[i]->text);
    }
    return 0;
}

static int read_settings(const struct lp_job *job, struct settings *out, struct lp_error *err)
{
    static const struct lp_key keys[] = {
        {"file", LP_FIELD(struct settings, file), .required = true},
        {"speed", LP_FIELD(struct settings, speed), .default_value = "1", .min = "0.001",
         .max = "1M"},
        {"methods", LP_FIELD(struct settings, method_list)},
        {"hosts", LP_FIELD(struct settings, host_list)},
        {0},
    };
    const struct lp_node *node = lp_http_keys(job)->replay;
    *out = (struct settings){.file = node->text, .speed = 1};
    int rc = node->text ? 0 : lp_keys_read(keys, LP_SCOPE_ALL, "replay", node, out, err);
    if (rc == 0 && out->host_list)
        rc = join_list(out->host_list, "hosts", &out->hosts, err);
    if (rc == 0 && out->method_list)
        rc = join_list(out->method_list, "methods", &out->methods, err);
    if (!out->methods)
        out->methods = lp_strdup("GET,HEAD");
    else if (strcasecmp(out->methods, "all") == 0)
        free(LP_TAKE(out->methods));
    return rc;
}

static bool applies(const struct lp_job *job)
{
    return lp_http_keys(job)->replay != NULL;
}

static int finish(struct lp_job *job, struct lp_error *err)
{
    static const char *const of_requests[] = {"urls",    "session",   "setup",     "script",
                                              "method",  "body",      "body_file", "expect",
                                              "cookies", "redirects", NULL};
    static const char *const of_time[] = {"rate",  "rps",      "phases", "think_time",
                                          "batch", "arrivals", NULL};
    lp_job_add_op(job, &(struct lp_op){"http", .share = 1});
    job->is_timed = true;
    LP_AUTO(settings_done) struct settings settings = {0};
    int rc = read_settings(job, &settings, err);
    if (rc == 0)
        rc = lp_http_refuse_beside(job, "replay", of_requests,
                                   "the recording says what is sent and what is expected", err);
    if (rc == 0)
        rc = lp_http_refuse_beside(job, "replay", of_time,
                                   "the recording's times and replay.speed set the pace", err);
    const char *url = lp_http_keys(job)->url;
    if (rc == 0 && url && strchr(url, '?'))
        return lp_node_invalid(
            lp_job_location(job, "url"), err,
            "url: a replay puts each recorded path after it, so it can have no query");
    return rc;
}

/* The run. */

static int read_file(struct lp_http_resources *resources, const struct settings *settings,
                     struct lp_recording *out, struct lp_error *err)
{
    const struct lp_recording_filter filter = {settings->methods, settings->hosts};
    if (!resources->permissions->restrictions)
        return lp_recording_read(settings->file, NULL, &filter, out, err);
    struct lp_slice bytes;
    int rc = lp_http_input(&resources->inputs, settings->file, &bytes, err);
    return rc < 0 ? rc : lp_recording_read(settings->file, &bytes, &filter, out, err);
}

static int find_recording(struct lp_http_resources *resources, const struct settings *settings,
                          const struct lp_recording **out, struct lp_error *err)
{
    LP_AUTO(lp_freep)
    char *key = lp_format("%s\n%s", settings->methods ?: "", settings->hosts ?: "");
    struct lp_replay_file *file = resources->replay_files;
    while (file && (strcmp(file->path, settings->file) != 0 || strcmp(file->key, key) != 0))
        file = file->next;
    if (!file) {
        struct lp_recording recording = {0};
        if (read_file(resources, settings, &recording, err) < 0)
            return -EINVAL;
        file = lp_alloc(sizeof *file);
        *file = (struct lp_replay_file){resources->replay_files, lp_strdup(settings->file),
                                        LP_TAKE(key), recording};
        resources->replay_files = file;
    }
    *out = &file->recording;
    return 0;
}

static int check_length(const struct lp_recording *recording, const struct settings *settings,
                        struct lp_error *err)
{
    if ((double)recording->longest_gap.ns / settings->speed > (double)GAP_MAX_NS)
        return lp_error_invalid(err,
                                "%s:%" PRIu64
                                ": this request comes %.0f days after the one before it in time; "
                                "cut the file there, or raise replay.speed",
                                settings->file, recording->longest_gap.line,
                                (double)recording->longest_gap.ns / (double)GAP_MAX_NS);
    if ((double)recording->length_ns / settings->speed > (double)LENGTH_MAX_NS)
        return lp_error_invalid(err, "%s: would take more than a year; raise replay.speed",
                                settings->file);
    return 0;
}

static int preflight(struct lp_http_resources *resources, const struct lp_plan *plan,
                     const struct lp_job *job, struct lp_error *err)
{
    (void)plan;
    LP_AUTO(lp_fixed_headers_done) struct lp_fixed_headers headers = {0};
    LP_AUTO(settings_done) struct settings settings = {0};
    const struct lp_recording *recording = NULL;
    int rc = lp_fixed_headers_read(&resources->inputs, job, NULL, &headers, err);
    if (rc == 0 && (lp_fixed_headers_find(&headers, "Content-Length") ||
                    lp_fixed_headers_find(&headers, "Transfer-Encoding")))
        return lp_node_invalid(lp_job_location(job, "headers"), err,
                               "headers: a replay gives the length of each body itself");
    if (rc == 0)
        rc = read_settings(job, &settings, err);
    if (rc == 0)
        rc = find_recording(resources, &settings, &recording, err);
    return rc != 0 ? rc : check_length(recording, &settings, err);
}

void lp_replay_describe(const struct lp_replay_file *files, FILE *out)
{
    for (const struct lp_replay_file *file = files; file; file = file->next) {
        LP_AUTO(lp_freep) char *omissions = lp_recording_omissions(&file->recording);
        fprintf(out, "replay %" PRIu64 " requests of %s, recorded over %s%s%s\n",
                file->recording.count, file->path,
                lp_units_round((double)file->recording.length_ns, LP_UNIT_DURATION).text,
                omissions ? ", and leave out " : "", omissions ?: "");
    }
}

bool lp_replay_reads(const struct lp_replay_file *files, const char *path)
{
    while (files && !lp_atomic_file_same(files->path, path))
        files = files->next;
    return files != NULL;
}

void lp_replay_release(struct lp_replay_file *files)
{
    while (files) {
        LP_AUTO(lp_freep) struct lp_replay_file *file = files;
        files = file->next;
        lp_recording_done(&file->recording);
        free(file->path);
        free(file->key);
    }
}

/* The step. */

static void keep_headers(struct replay *replay, const struct lp_url *url,
                         const struct lp_fixed_headers *headers)
{
    replay->authority = lp_strdup(lp_fixed_headers_find(headers, "Host") ?: url->authority);
    if (!lp_fixed_headers_find(headers, "User-Agent"))
        lp_buffer_add_text(&replay->headers, "User-Agent: " LP_HTTP_USER_AGENT "\r\n");
    for (size_t i = 0; i < headers->count; i++) {
        if (strncasecmp(headers->lines[i], "Host:", strlen("Host:")) == 0)
            continue;
        lp_buffer_add_text(&replay->headers, headers->lines[i]);
        lp_buffer_add_text(&replay->headers, "\r\n");
    }
    for (uint32_t i = 0; i < LP_REPLAY_HEADERS; i++)
        replay->overridden |=
            lp_fixed_headers_find(headers, lp_replay_header_names[i]) ? 1U << i : 0;
}

static void warn(const struct lp_job *job, const struct settings *settings,
                 const struct lp_recording *recording, struct lp_warnings *warnings)
{
    LP_AUTO(lp_freep) char *omissions = lp_recording_omissions(recording);
    if (omissions)
        lp_warnings_add(warnings, "left_out", "%s: %s: kept %" PRIu64 ", and left out %s",
                        job->name, settings->file, recording->count, omissions);
    if (recording->has_many_hosts && !settings->hosts)
        lp_warnings_add(warnings, "many_hosts",
                        "%s: %s has requests for several hosts, and all went to the job's url; "
                        "choose among them with replay.hosts",
                        job->name, settings->file);
}

static int begin(struct lp_http_resources *resources, const struct lp_plan *plan,
                 const struct lp_job *job, struct lp_http_target *target, void **shared,
                 struct lp_error *err)
{
    (void)plan;
    const struct lp_url *url = target->origins[0].url;
    LP_AUTO(lp_fixed_headers_done) struct lp_fixed_headers headers = {0};
    LP_AUTO(settings_done) struct settings settings = {0};
    const struct lp_recording *recording = NULL;
    int rc = read_settings(job, &settings, err);
    if (rc == 0)
        rc = find_recording(resources, &settings, &recording, err);
    if (rc == 0)
        rc = lp_fixed_headers_read(&resources->inputs, job, url, &headers, err);
    if (rc != 0)
        return rc;
    warn(job, &settings, recording, target->warnings);

    size_t prefix_size = strlen(url->target);
    prefix_size -= url->target[prefix_size - 1] == '/';
    struct replay *replay = *shared = lp_alloc(sizeof *replay);
    *replay = (struct replay){recording, settings.speed, settings.file,
                              lp_strndup(url->target, prefix_size), .closes = !target->keep_alive};
    keep_headers(replay, url, &headers);
    return 0;
}

static uint64_t at_speed(const struct replay *replay, uint64_t recorded_ns)
{
    return (uint64_t)((double)recorded_ns / replay->speed);
}

static void shape(const void *shared, struct lp_job_shape *out)
{
    const struct replay *replay = shared;
    const struct lp_recording *recording = replay->recording;
    /* Rounding must not put the last request at the very end, where it would not be due. */
    uint64_t last_ns = at_speed(replay, recording->length_ns - 1);
    *out = (struct lp_job_shape){.length_ns = last_ns + 1,
                                 .names = (const char *const *)recording->groups,
                                 .name_count = recording->group_count};
}

static void end(void *shared)
{
    struct replay *replay = shared;
    free(replay->prefix);
    free(replay->authority);
    lp_buffer_done(&replay->headers);
    free(replay);
}

/* A shard. */

/* The flows take the records in turn. */
static uint64_t next_due(struct lp_flow *flow, uint32_t *name)
{
    const struct lp_http_client *client = flow->state;
    struct player *player = client->state;
    struct lp_error err;
    int rc = 1;
    for (uint64_t i = 0; rc > 0 && i <= player->to_skip; i++)
        rc = lp_spool_read(player->reader, &player->next, &err);
    if (rc < 0)
        lp_flow_abort(flow, "%s", err.text);
    if (rc <= 0)
        return LP_NEVER;
    player->to_skip = flow->fleet_count - 1;
    *name = player->next.label;
    return at_speed(client->shared, (uint64_t)player->next.record.at_ns);
}

/* A client's error is right where it was recorded, and a server's never is. A redirect in place of
 * content, as to a login page, means that the recorded work was not done. */
static bool is_right(uint16_t status, uint16_t recorded)
{
    if (status >= 400)
        return status == recorded && status < 500;
    bool is_redirect = status >= 300 && status != STATUS_NOT_MODIFIED;
    return !is_redirect || (recorded / 100 != 2 && recorded != STATUS_NOT_MODIFIED);
}

static int note_wrong_reply(const struct slot *slot)
{
    const struct lp_http_client *client = slot->flow->state;
    struct player *player = client->state;
    const struct lp_request *request = slot->exchange.request;
    if (player->first_wrong[request->name].line == 0)
        player->first_wrong[request->name] =
            (struct wrong_reply){slot->line, slot->exchange.status, slot->recorded_status};
    return LP_FAILURE_HTTP + slot->exchange.status;
}

static void ended(struct lp_http_exchange *exchange, int failure, uint64_t now_ns)
{
    const struct slot *slot = LP_CONTAINER(exchange, struct slot, exchange);
    if (!failure) {
        lp_flow_count_status(slot->flow, exchange->request, exchange->status);
        if (!is_right(exchange->status, slot->recorded_status))
            failure = note_wrong_reply(slot);
    }
    if (failure)
        lp_flow_fail(slot->flow, exchange->request, failure, now_ns);
    else
        lp_flow_succeed(slot->flow, exchange->request, exchange->body_bytes, now_ns);
}

static void open_player(struct lp_flow *flow, struct lp_http_client *client)
{
    static const struct lp_http_reply_events events = {.ended = ended};
    const struct replay *replay = client->shared;
    struct player *player = client->state =
        lp_alloc(sizeof *player + flow->slot_count * sizeof *player->slots);
    player->reader = lp_spool_reader_new(replay->recording->spool);
    player->to_skip = flow->fleet_index;
    for (struct slot *slot = player->slots; slot < player->slots + flow->slot_count; slot++)
        *slot = (struct slot){{.message = &slot->message, .events = &events}, .flow = flow};
    flow->next_due = next_due;
}

static void add_recorded_headers(const struct replay *replay, struct lp_slice headers,
                                 struct lp_buffer *wire)
{
    while (headers.size > 0) {
        size_t size =
            (size_t)((const char *)memchr(headers.data + 1, '\n', headers.size - 1) - headers.data);
        if (!(replay->overridden & 1U << headers.data[0]))
            lp_buffer_add(wire, (struct lp_slice){headers.data + 1, size});
        headers = lp_slice_after(headers, 1 + size);
    }
}

static void write_request(const struct replay *replay, struct player *player, struct slot *slot)
{
    const struct lp_replay_record *record = &player->next.record;
    const struct lp_slice method = record->method;
    bool is_head = lp_slice_is(method, "HEAD");
    bool only_reads = is_head || lp_slice_is(method, "GET") || lp_slice_is(method, "OPTIONS");
    player->path.size = player->headers.size = 0;
    lp_buffer_add_text(&player->path, record->target.data[0] == '/' ? replay->prefix : "");
    lp_buffer_add(&player->path, record->target);
    lp_buffer_add(&player->headers, lp_buffer_slice(&replay->headers));
    add_recorded_headers(replay, record->headers, &player->headers);

    const struct lp_http_parts parts = {
        .method = method,
        .path = lp_buffer_slice(&player->path),
        .authority = lp_slice_of(replay->authority),
        .headers = lp_buffer_slice(&player->headers),
        .cookies = lp_slice_of(""),
        .body = record->body,
        .states_length = record->body.size > 0 || !only_reads,
    };
    slot->message = (struct lp_http_request){.shape = LP_HTTP_NO_SHAPE,
                                             .is_head = is_head,
                                             .is_idempotent = only_reads,
                                             .closes = replay->closes};
    lp_http_message_write(&parts, &slot->wire, &slot->message);
    slot->recorded_status = record->status;
    slot->line = record->line;
}

static void send_next(struct lp_flow *flow, struct lp_request *request)
{
    const struct lp_http_client *client = flow->state;
    struct player *player = client->state;
    struct slot *slot = &player->slots[request->slot];
    write_request(client->shared, player, slot);
    slot->exchange.request = request;
    lp_pool_send(client->pool, &slot->exchange);
}

/* A pattern hides the path, so the line says which request it was. */
static void collect(const struct lp_flow *flow, struct lp_row *row)
{
    const struct lp_http_client *client = flow->state;
    const struct replay *replay = client->shared;
    const struct player *player = client->state;
    for (uint32_t group = 0; group < replay->recording->group_count; group++) {
        const struct wrong_reply *wrong = &player->first_wrong[group];
        if (wrong->line == 0)
            continue;
        LP_AUTO(lp_freep) char *cause = lp_failure_name(LP_FAILURE_HTTP + wrong->status);
        LP_AUTO(lp_freep)
        char *detail = lp_format("recorded as %u at %s:%" PRIu64, wrong->recorded_status,
                                 replay->file, wrong->line);
        lp_row_add_first_failure(
            row, &(struct lp_failure_sample){.cause = cause,
                                             .request = replay->recording->groups[group],
                                             .detail = detail});
    }
}

static void close_player(struct lp_flow *flow, struct lp_http_client *client)
{
    struct player *player = client->state;
    for (uint32_t i = 0; i < flow->slot_count; i++)
        lp_buffer_done(&player->slots[i].wire);
    lp_buffer_done(&player->path);
    lp_buffer_done(&player->headers);
    lp_spool_reader_free(player->reader);
    free(player);
}

const struct lp_http_source lp_http_source_replay = {
    .applies = applies,
    .finish = finish,
    .preflight = preflight,
    .begin = begin,
    .shape = shape,
    .end = end,
    .open = open_player,
    .send = send_next,
    .collect = collect,
    .close = close_player,
};
