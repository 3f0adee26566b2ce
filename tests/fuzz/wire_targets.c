/* The parsers of what comes over a network. No socket is opened. */
#include <endian.h>
#include <zlib.h>

#include "base/base64.h"
#include "base/clock.h"
#include "engine/live.h"
#include "fleet/coordinator/aggregator.h"
#include "fleet/plan_bundle.h"
#include "fleet/redis_url.h"
#include "load/load_json.h"
#include "net/allow_list.h"
#include "net/url.h"
#include "providers/openstack/addresses.h"
#include "stats/hdr_encoding.h"
#include "targets.h"
#include "text/yaml.h"
#include "workloads/http/protocols/parser.h"

struct framing {
    enum lp_http_progress progress;
    size_t size;
    struct lp_http_parser parser;
    struct lp_http_listener listener;
    uint64_t digest; /* Of all that the listener was told. */
};

static void digest(struct lp_http_listener *listener, const char *data, size_t size)
{
    struct framing *framing = LP_CONTAINER(listener, struct framing, listener);
    for (size_t i = 0; i < size; i++)
        framing->digest = framing->digest * 257 + (uint8_t)data[i];
}

static void digest_header(struct lp_http_listener *listener, const struct lp_http_header *header)
{
    digest(listener, header->name, header->name_size);
    digest(listener, header->is_cut ? "!" : ":", 1);
    digest(listener, header->value, header->value_size);
}

/* The first message, when the bytes arrive in pieces of this size. */
static struct framing frame(enum lp_http_kind kind, struct lp_slice bytes, size_t piece)
{
    char buffer[40];
    struct framing framing = {
        .progress = LP_HTTP_MORE,
        .listener = {digest_header, UINT32_MAX, buffer, sizeof buffer, digest}};
    lp_http_parser_start(&framing.parser, kind, &framing.listener);
    while (framing.progress == LP_HTTP_MORE && framing.size < bytes.size) {
        size_t offered = LP_MIN(piece, bytes.size - framing.size), left = offered;
        framing.progress = lp_http_parse(&framing.parser, bytes.data + framing.size, &left);
        framing.size += offered - left;
    }
    return framing;
}

static void check_any_split(enum lp_http_kind kind, struct lp_slice bytes)
{
    struct framing whole = frame(kind, bytes, bytes.size);
    const size_t pieces[] = {1, 1 + fuzz_position(bytes)};
    for (size_t i = 0; i < LP_COUNT(pieces); i++) {
        struct framing split = frame(kind, bytes, pieces[i]);
        assert((whole.progress == LP_HTTP_DONE) == (split.progress == LP_HTTP_DONE));
        if (whole.progress == LP_HTTP_DONE)
            assert(whole.size == split.size && whole.digest == split.digest &&
                   whole.parser.status == split.parser.status &&
                   whole.parser.body_bytes == split.parser.body_bytes &&
                   whole.parser.keep_alive == split.parser.keep_alive);
    }
}

/* The second reading finds the head known. */
static void check_known_head(struct lp_slice bytes)
{
    const struct framing whole = frame(LP_HTTP_REPLY, bytes, bytes.size);
    struct lp_http_known_head known = {0};
    for (int reading = 0; reading < 2; reading++) {
        char buffer[40];
        struct framing again = {
            .listener = {digest_header, UINT32_MAX, buffer, sizeof buffer, digest}};
        size_t left = bytes.size;
        lp_http_parser_start(&again.parser, LP_HTTP_REPLY, &again.listener);
        again.progress = lp_http_parse_known(&again.parser, &known, bytes.data, &left);
        assert(again.progress == whole.progress && bytes.size - left == whole.size &&
               again.digest == whole.digest && again.parser.status == whole.parser.status &&
               again.parser.body_bytes == whole.parser.body_bytes);
    }
}

static void fuzz_http_reply(struct lp_slice bytes)
{
    check_known_head(bytes);
    check_any_split(LP_HTTP_REPLY, bytes);
    check_any_split(LP_HTTP_REPLY_TO_HEAD, bytes);
}

static void fuzz_http_request(struct lp_slice bytes)
{
    check_any_split(LP_HTTP_REQUEST, bytes);
}

static void fuzz_url(struct lp_slice bytes)
{
    struct lp_error err;
    LP_AUTO(lp_freep) char *text = fuzz_text(bytes);
    LP_AUTO(lp_url_done) struct lp_url url = {0};
    /* These two go into a request as they are. */
    if (lp_url_parse(text, &url, &err) == 0)
        assert(*url.target == '/' && !strpbrk(url.target, " \r\n") &&
               !strpbrk(url.authority, " \r\n"));
    LP_AUTO(lp_redis_url_done) struct lp_redis_url redis = {0};
    lp_redis_url_parse(text, bytes.size % 2 ? "secret" : NULL, &redis, &err);
}

/* A range of one address allows it, unless no range may; a cloud's range can be written again. */
static void fuzz_range(struct lp_slice bytes)
{
    struct lp_error err;
    LP_AUTO(lp_freep) char *text = fuzz_text(bytes);
    LP_AUTO(lp_ranges_done) struct lp_ranges own = {0};
    LP_AUTO(lp_ranges_done) struct lp_ranges all = {0};
    lp_ranges_add(&all, "0.0.0.0/0", &err);
    lp_ranges_add(&all, "::/0", &err);
    struct lp_address address;
    if (lp_ranges_add(&own, text, &err) == 0 && lp_address_parse_numeric(text, &address, &err) == 0)
        assert(!lp_ranges_refusal(&own, &address) == !lp_ranges_refusal(&all, &address));

    struct lp_os_range range, again;
    struct lp_os_addresses cut;
    if (lp_os_range_parse(text, &range, &err) < 0)
        return;
    int rc = lp_os_range_parse(lp_os_range_text(range).text, &again, &err);
    assert(rc == 0 && again.first == range.first && again.size == range.size);
    if (lp_os_addresses_plan(range, 300, 3, 2, true, &cut, &err) == 0)
        assert(cut.used.first >= range.first && cut.used.size <= range.size);
}

#define FLEET_AGENTS 2

static const struct lp_plan *fleet_plan(void)
{
    static struct lp_plan plan;
    static struct lp_node *document;
    if (!document) {
        struct lp_error err;
        LP_AUTO(lp_input_done)
        struct lp_input input = fuzz_input(lp_slice_of(
            "{duration: 2s, jobs: [{name: web, type: http}, {name: db, type: randread}]}"));
        bool read = lp_yaml_parse(&input, &document, &err) == 0 &&
                    lp_plan_read(document, 1, &plan, &err) == 0;
        assert(read);
    }
    return &plan;
}

/* What an agent makes of a plan command, short of the preflight, which would look names up. */
static void read_command(const struct lp_message *command)
{
    struct lp_error err;
    json_t *settings = json_object_get(command->body.value, "settings");
    for (size_t i = 0; i < json_array_size(settings); i++) {
        LP_AUTO(lp_node_freep) struct lp_node *document = NULL;
        LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
        if (lp_plan_bundle_apply(json_object_get(command->body.value, "plan"),
                                 json_array_get(settings, i), &document, &err) == 0)
            lp_plan_read(document, 1, &plan, &err);
    }
}

static void receive(struct lp_slice line, struct lp_registry *registry,
                    struct lp_aggregator *aggregator)
{
    LP_AUTO(lp_warnings_done) struct lp_warnings warnings = {0};
    LP_AUTO(lp_message_done) struct lp_message message = {0};
    const struct lp_slice text = fuzz_cut(&line, '\t');
    if (lp_message_parse(&message, text.data, text.size) < 0)
        return;
    message.packed = line;
    if (message.type < LP_MESSAGE_HELLO) {
        read_command(&message);
    } else if (message.type == LP_MESSAGE_HELLO) {
        lp_registry_add_hello(registry, &message, &warnings);
    } else {
        if (!registry->by_index)
            lp_registry_assign_indexes(registry);
        const struct lp_member *member = lp_registry_sender(registry, &message);
        if (member && !lp_cursor_failed(message.body))
            lp_aggregator_add(aggregator, member->index, &message);
    }
}

/* Messages from Redis, one a line, with any binary part after a tab. Whatever agents say, the step
 * that comes of it adds up. */
static void fuzz_fleet(struct lp_slice bytes)
{
    LP_AUTO(lp_registry_done) struct lp_registry registry = {.wanted = FLEET_AGENTS};
    LP_AUTO(lp_timeline_recorder_done) struct lp_timeline_recorder recorder = {0};
    lp_timeline_recorder_init(&recorder, fleet_plan(), 500 * LP_MS, NULL);
    LP_AUTO(lp_live_done) struct lp_live live = {0};
    lp_live_init(&live, fleet_plan(), FLEET_AGENTS, LP_S, &lp_progress_silent,
                 &recorder.subscriber);
    LP_AUTO(lp_aggregator_freep)
    struct lp_aggregator *aggregator =
        lp_aggregator_new(fleet_plan(), FLEET_AGENTS, &live.subscriber);
    lp_aggregator_open_stage(aggregator, 1700000000 * LP_S);
    while (bytes.size > 0) {
        receive(fuzz_cut(&bytes, '\n'), &registry, aggregator);
        live.progress.show(&live.progress, &(struct lp_progress_event){.phase = LP_PHASE_MEASURE});
    }
    if (!registry.by_index)
        lp_registry_assign_indexes(&registry);
    LP_AUTO(lp_step_done) struct lp_step step = {0};
    lp_aggregator_close(aggregator, registry.by_index, &step);
    lp_timeline_recorder_finish(&recorder, &step);
    for (const struct lp_row *row = step.rows; row && row != step.rows + step.row_count; row++)
        assert(row->due == row->ok + row->failed + row->timed_out + row->unsent);
    json_decref(lp_load_json_write_step(&step));
}

static void fuzz_histogram(struct lp_slice bytes)
{
    struct lp_error err;
    LP_AUTO(lp_freep) char *text = fuzz_text(bytes);
    LP_AUTO(lp_histogram_done) struct lp_histogram histogram = {0};
    LP_AUTO(lp_histogram_done) struct lp_histogram again = {0};
    if (lp_hdr_decode(text, &histogram, &err) < 0)
        return;
    LP_AUTO(lp_freep) char *encoded = lp_hdr_encode(&histogram);
    int rc = lp_hdr_decode(encoded, &again, &err);
    assert(rc == 0 && again.count == histogram.count);
}

/* A fuzzer cannot get a checksum right, so here the bytes are what is inside the compression. */
static void fuzz_histogram_payload(struct lp_slice bytes)
{
    uLongf size = compressBound(bytes.size);
    LP_AUTO(lp_freep) uint8_t *packed = lp_alloc(8 + size);
    compress2(packed + 8, &size, (const Bytef *)bytes.data, bytes.size, Z_NO_COMPRESSION);
    /* The outer cookie goes with the inner one's version. */
    uint32_t version = bytes.size > 3 ? (uint8_t)bytes.data[3] & 0x0fU : 0;
    const uint32_t header[] = {htobe32(0x1c849300 | (version + 1)), htobe32((uint32_t)size)};
    memcpy(packed, header, sizeof header);
    LP_AUTO(lp_freep) char *text = lp_base64_encode(packed, 8 + size);
    fuzz_histogram(lp_slice_of(text));
}

const struct fuzz_target fuzz_wire_targets[] = {
    {"http_reply", fuzz_http_reply},
    {"http_request", fuzz_http_request},
    {"url", fuzz_url},
    {"range", fuzz_range},
    {"fleet", fuzz_fleet},
    {"histogram", fuzz_histogram},
    {"histogram_payload", fuzz_histogram_payload},
    {0},
};
