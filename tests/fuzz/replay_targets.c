/* Access logs and HAR files. */
#include "targets.h"
#include "workloads/http/replay/recording.h"

/* Whatever the file holds, each request is in time order and can be written as one request. */
static void fuzz_replay(struct lp_slice bytes)
{
    struct lp_error err;
    LP_AUTO(lp_recording_done) struct lp_recording recording = {0};
    if (lp_recording_read("fuzz", &bytes, &(struct lp_recording_filter){0}, &recording, &err) < 0)
        return;
    LP_AUTO(lp_spool_reader_freep)
    struct lp_spool_reader *reader = lp_spool_reader_new(recording.spool);
    uint64_t count = 0;
    int64_t last_ns = 0;
    for (struct lp_spooled item; lp_spool_read(reader, &item, &err) > 0; count++) {
        const struct lp_replay_record *record = &item.record;
        assert(record->at_ns >= last_ns && (uint64_t)record->at_ns < recording.length_ns);
        assert(item.label < recording.group_count && lp_replay_is_method(record->method));
        assert(lp_slice_starts(record->target, "/") || lp_slice_is(record->target, "*"));
        for (size_t i = 0; i < record->target.size; i++)
            assert((unsigned char)record->target.data[i] > ' ');
        assert(!lp_slice_contains(record->headers, "\r\n\r"));
        last_ns = record->at_ns;
    }
    assert(count == recording.count);
}

const struct fuzz_target fuzz_replay_targets[] = {
    {"replay", fuzz_replay},
    {0},
};
