#include "compat/fio/options.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/suggest.h"

#define KIND(name) .kind = LP_FIO_##name
#define PASSED .treatment = LP_FIO_PASSED
#define IGNORED .treatment = LP_FIO_IGNORED
#define REFUSED .treatment = LP_FIO_REFUSED

/* clang-format off */
const struct lp_fio_option lp_fio_options[] = {
    [LP_FIO_NAME] = {"name", .note = "the job's `name`; in `[global]`, the plan's"},
    [LP_FIO_RW] = {"rw readwrite",
     .note = "`type` and `trim`; a size after a colon is `skip`, and a negative one `backward`"},
    [LP_FIO_RWMIXREAD] = {"rwmixread", KIND(NUMBER), .note = "`read_share`"},
    [LP_FIO_RWMIXWRITE] = {"rwmixwrite", KIND(NUMBER), .note = "the rest of `read_share`"},
    [LP_FIO_BS] = {"bs blocksize", KIND(NUMBER), .paired = true,
     .note = "`reqsize` and `write_reqsize`"},
    [LP_FIO_BSRANGE] = {"bsrange blocksize_range", .paired = true,
     .note = "the same, drawn from the multiples of the lower size"},
    [LP_FIO_BSSPLIT] = {"bssplit", .paired = true, .note = "the same, drawn by weight"},
    [LP_FIO_IOENGINE] = {"ioengine", KIND(CHOICE),
     .values = "psync sync pvsync pvsync2 null libaio io_uring posixaio filecreate filestat filedelete",
     .note = "`calls` and `sync_style`, or a job of small files; `null` is `/dev/null`"},
    [LP_FIO_IODEPTH] = {"iodepth", KIND(NUMBER), .note = "`parallelism` of each shard"},
    [LP_FIO_BATCH_SUBMIT] = {"iodepth_batch iodepth_batch_submit", KIND(NUMBER),
     .note = "`batch_submit`, which for a sequential job is false unless this is other than 1"},
    [LP_FIO_BATCH_COMPLETE] = {"iodepth_batch_complete iodepth_batch_complete_min iodepth_batch_complete_max", KIND(NUMBER),
     .has_no_aliases = true,
     .note = "the same, and unless the last of these is; longpole never waits for a second completion"},
    [LP_FIO_NUMJOBS] = {"numjobs", KIND(NUMBER), .note = "a shard for each clone"},
    [LP_FIO_DIRECT] = {"direct", KIND(FLAG), .note = "`options.direct`, false unless given"},
    [LP_FIO_BUFFERED] = {"buffered", KIND(FLAG), .note = "its opposite"},
    [LP_FIO_SYNC] = {"sync", KIND(CHOICE), .values = "0 none 1 sync dsync",
     .note = "`options.sync` or `options.dsync`"},
    [LP_FIO_FSYNC] = {"fsync", KIND(NUMBER), .note = "`sync_every`"},
    [LP_FIO_FDATASYNC] = {"fdatasync", KIND(NUMBER), .note = "`sync_every`, with `sync_type`"},
    [LP_FIO_INVALIDATE] = {"invalidate", KIND(FLAG),
     .note = "`options.invalidate`, true unless given"},
    [LP_FIO_FILENAME] = {"filename", .note = "`storage` and `file`, which the clones share"},
    [LP_FIO_FILENAME_FORMAT] = {"filename_format",
     .note = "the same, with `$jobname`, `$jobnum` and `$filenum` filled in"},
    [LP_FIO_DIRECTORY] = {"directory", .note = "`storage`; clones take turns through a list"},
    [LP_FIO_NRFILES] = {"nrfiles nr_files", KIND(NUMBER),
     .note = "`files`, or `files_count`; nothing beside `filename`"},
    [LP_FIO_SIZE] = {"size", KIND(EXTENT),
     .note = "`data_size` and `limit_bytes` of each shard"},
    [LP_FIO_FILESIZE] = {"filesize", KIND(NUMBER),
     .note = "`data_size`, so that `size` is only the limit; not a range"},
    [LP_FIO_OFFSET] = {"offset fileoffset", KIND(EXTENT), .note = "`offset`"},
    [LP_FIO_OFFSET_INCREMENT] = {"offset_increment", KIND(EXTENT), .note = "`offset_increment`"},
    [LP_FIO_OVERWRITE] = {"overwrite", KIND(FLAG), .note = "`options.fill` for a job that only writes"},
    [LP_FIO_FALLOCATE] = {"fallocate", KIND(CHOICE), .values = "native posix 1 none 0 keep",
     .note = "`options.fallocate`; `keep` is taken for `none`, with a warning"},
    [LP_FIO_IO_SIZE] = {"io_size io_limit", KIND(EXTENT), .note = "`limit_bytes` of each shard"},
    [LP_FIO_NUMBER_IOS] = {"number_ios", KIND(NUMBER), .note = "`limit` of each shard"},
    [LP_FIO_LOOPS] = {"loops", KIND(NUMBER), .note = "a factor on both limits, and `loop_bytes`"},
    [LP_FIO_RUNTIME] = {"runtime timeout", KIND(SECONDS), .note = "`duration`"},
    [LP_FIO_TIME_BASED] = {"time_based", KIND(FLAG), .note = "no limit but `duration`"},
    [LP_FIO_RAMP_TIME] = {"ramp_time", KIND(SECONDS), .note = "`warmup`, the longest for all jobs"},
    [LP_FIO_STONEWALL] = {"stonewall wait_for_previous", KIND(FLAG), .note = "`after`"},
    [LP_FIO_RATE] = {"rate", KIND(NUMBER), .paired = true,
     .note = "`rate` of each shard, through the mean request size, with `rate_cap`"},
    [LP_FIO_RATE_IOPS] = {"rate_iops", KIND(NUMBER), .paired = true,
     .note = "the same, as so many requests of the least size"},
    [LP_FIO_RATE_PROCESS] = {"rate_process", KIND(CHOICE), .values = "linear poisson",
     .note = "`arrivals`"},
    [LP_FIO_THINKTIME] = {"thinktime", KIND(MICROSECONDS),
     .note = "`pause`"},
    [LP_FIO_NORANDOMMAP] = {"norandommap", KIND(FLAG),
     .note = "`offsets: uniform` in place of `shuffled`"},
    [LP_FIO_RANDOM_DISTRIBUTION] = {"random_distribution",
     .note = "`offsets: zipf` for `zipf:THETA`, `zones` for `zoned:LIST`, and `sequence` for `sequence:LIST`; otherwise only `random`"},
    [LP_FIO_RANDREPEAT] = {"randrepeat allrandrepeat", KIND(FLAG), .has_no_aliases = true,
     .note = "at 0, a fresh `seed`"},
    [LP_FIO_RANDSEED] = {"randseed", KIND(NUMBER), .note = "`seed`, the first for all jobs"},
    [LP_FIO_CPUS_ALLOWED] = {"cpus_allowed", .note = "`cpuset`; the same in every section"},
    [LP_FIO_GROUP_REPORTING] = {"group_reporting", KIND(FLAG),
     .note = "only the entries of fio's reports: clones always share a row, and sections never do"},
    [LP_FIO_NEW_GROUP] = {"new_group", KIND(FLAG), .note = "likewise"},
    [LP_FIO_KB_BASE] = {"kb_base", KIND(CHOICE), .values = "1024 1000",
     .note = "what `k` and `KiB` mean"},
    [LP_FIO_END_FSYNC] = {"end_fsync", KIND(FLAG), .note = "`end_sync`"},
    [LP_FIO_FSYNC_ON_CLOSE] = {"fsync_on_close", KIND(FLAG), .note = "the same"},
    [LP_FIO_VERIFY] = {"verify", KIND(CHOICE),
     .values = "0 null md5 crc64 crc32 crc32c crc32c-intel crc16 crc7 xxhash sha1 sha256 sha512 "
               "sha3-224 sha3-256 sha3-384 sha3-512 meta pattern",
     .note = "`verify`, in longpole's own format whatever the checksum; reading back has no row"},
    [LP_FIO_ZERO_BUFFERS] = {"zero_buffers", KIND(FLAG), .note = "`compressible: 100%`"},
    [LP_FIO_COMPRESS] = {"buffer_compress_percentage", KIND(NUMBER), .note = "`compressible`"},
    [LP_FIO_DEDUPE] = {"dedupe_percentage", KIND(NUMBER), .note = "`duplicates`"},
    [LP_FIO_PATTERN] = {"buffer_pattern", .note = "`data_pattern`; one hexadecimal number or one quoted text"},
    [LP_FIO_BLOCKALIGN] = {"ba blockalign", KIND(NUMBER), .note = "`align`, for reads and writes alike"},
    [LP_FIO_STARTDELAY] = {"startdelay", KIND(SECONDS), .note = "`start_after`, rounded up to when fio would start the job; not a range"},
    [LP_FIO_WAIT_FOR] = {"wait_for", .note = "`after`"},
    [LP_FIO_EXITALL] = {"exitall", KIND(FLAG), .note = "`end_together` for all jobs"},
    [LP_FIO_UNLINK] = {"unlink", KIND(FLAG),
     .note = "for `longpole fio`, no `keep_files`; a file that was there before always stays"},
    [LP_FIO_SERVICE] = {"file_service_type", KIND(CHOICE), .values = "roundrobin sequential random",
     .note = "`file_order`"},
    [LP_FIO_CREATE_ON_OPEN] = {"create_on_open", KIND(FLAG),
     .note = "neither `options.fallocate` nor `options.fill`, for a job that only writes"},
    [LP_FIO_ALLOW_CREATE] = {"allow_file_create", KIND(FLAG),
     .note = "at 0, a file that does not exist is an error"},
    [LP_FIO_FILL_DEVICE] = {"fill_device fill_fs", KIND(FLAG),
     .note = "for a new file with no `size`, 99% of the free space, divided among the clones"},
    [LP_FIO_VERIFY_ONLY] = {"verify_only", KIND(FLAG),
     .note = "with `verify`, reads in place of the writes"},
    [LP_FIO_VERIFY_PATTERN] = {"verify_pattern",
     .note = "`verify`, with a warning that longpole's own data takes the pattern's place"},
    [LP_FIO_THINKTIME_BLOCKS] = {"thinktime_blocks", KIND(NUMBER), .note = "`pause_every`"},
    [LP_FIO_SUBMIT_MODE] = {"io_submit_mode", KIND(CHOICE), .values = "inline offload",
     .note = "`drain` for a job with a rate, unless it is `offload`"},
    [LP_FIO_EXIT_WHAT] = {"exit_what", KIND(CHOICE), .values = "group stonewall all",
     .note = "nothing: `exitall` ends all the jobs that run together, and `all` is refused before a `stonewall`"},
    [LP_FIO_FLOW] = {"flow", KIND(NUMBER), .note = "`flow`"},
    [LP_FIO_FLOW_ID] = {"flow_id", KIND(NUMBER), .note = "`flow_id`"},
    [LP_FIO_FLOW_SLEEP] = {"flow_sleep", KIND(MICROSECONDS), .note = "`flow_pause`"},
    [LP_FIO_PRIOCLASS] = {"prioclass", KIND(NUMBER), .note = "the class of `priority`"},
    [LP_FIO_PRIO] = {"prio", KIND(NUMBER), .note = "its level"},
    [LP_FIO_PRIOHINT] = {"priohint", KIND(NUMBER), .note = "its hint"},
    [LP_FIO_CMDPRIO_PERCENTAGE] = {"cmdprio_percentage", KIND(NUMBER), .paired = true,
     .note = "`priority_mix`; the figures are not divided by priority"},
    [LP_FIO_CMDPRIO_BSSPLIT] = {"cmdprio_bssplit", .paired = true, .note = "the same, by size"},
    [LP_FIO_CMDPRIO_CLASS] = {"cmdprio_class", KIND(NUMBER), .paired = true,
     .note = "the class of those requests"},
    [LP_FIO_CMDPRIO] = {"cmdprio", KIND(NUMBER), .paired = true, .note = "their level"},
    [LP_FIO_CMDPRIO_HINT] = {"cmdprio_hint", KIND(NUMBER), .paired = true, .note = "their hint"},
    [LP_FIO_ZONEMODE] = {"zonemode", KIND(CHOICE), .values = "none strided",
     .note = "nothing: `zonesize` decides"},
    [LP_FIO_ZONESIZE] = {"zonesize", KIND(NUMBER), .note = "`stride_size`"},
    [LP_FIO_ZONERANGE] = {"zonerange", KIND(NUMBER), .note = "`stride_range`"},
    [LP_FIO_ZONESKIP] = {"zoneskip", KIND(NUMBER), .note = "`stride_skip`"},
    [LP_FIO_SEQUENCE_STRIDE] = {"random_sequence_stride", KIND(FLAG), .note = "`sequence_advances`"},
    [LP_FIO_DEDUPE_MODE] = {"dedupe_mode", KIND(CHOICE), .values = "repeat working_set",
     .note = "whether there is a `duplicate_set`"},
    [LP_FIO_DEDUPE_SET] = {"dedupe_working_set_percentage", KIND(NUMBER), .note = "`duplicate_set`"},
    [LP_FIO_DEDUPE_GLOBAL] = {"dedupe_global", KIND(FLAG), .note = "`shared_duplicates`"},
    [LP_FIO_STEADY] = {"steadystate ss", KIND(TEXT),
     .note = "`steady`, with a `steady_group` for `group_reporting`"},
    [LP_FIO_STEADY_DURATION] = {"steadystate_duration ss_dur", KIND(SECONDS),
     .note = "`steady_window`"},
    [LP_FIO_STEADY_RAMP] = {"steadystate_ramp_time ss_ramp", KIND(SECONDS),
     .note = "`steady_ramp`, a second longer, as it is in fio"},
    [LP_FIO_STEADY_INTERVAL] = {"steadystate_check_interval ss_interval", KIND(SECONDS),
     .note = "`steady_interval`"},
    [LP_FIO_LATENCY_TARGET] = {"latency_target", KIND(MICROSECONDS),
     .note = "a limit, and a search of `parallelism` up to `iodepth`; only for one job of one clone"},
    [LP_FIO_LATENCY_WINDOW] = {"latency_window", KIND(MICROSECONDS),
     .note = "the `duration` of each step of that search"},
    [LP_FIO_LATENCY_PERCENTILE] = {"latency_percentile", KIND(TEXT),
     .note = "which limit that is: 50, 75, 90, 95, 99, 99.9, 99.99, 99.999 or 100"},
    [LP_FIO_BW_LOG] = {"write_bw_log", KIND(OPTIONAL_TEXT), .note = "`logs.bw`"},
    [LP_FIO_IOPS_LOG] = {"write_iops_log", KIND(OPTIONAL_TEXT), .note = "`logs.iops`"},
    [LP_FIO_LAT_LOG] = {"write_lat_log", KIND(OPTIONAL_TEXT), .note = "`logs.lat`"},
    [LP_FIO_LOG_AVG_MSEC] = {"log_avg_msec", KIND(NUMBER), .note = "`logs.interval`"},
    [LP_FIO_LOG_OFFSET] = {"log_offset", KIND(FLAG), .note = "`logs.offsets`"},
    [LP_FIO_LOG_PRIO] = {"log_prio", KIND(FLAG), .note = "`logs.priorities`"},
    [LP_FIO_PER_JOB_LOGS] = {"per_job_logs", KIND(FLAG), .note = "`logs.number`"},
    [LP_FIO_REFILL] = {"refill_buffers", KIND(FLAG), .note = "no `scramble`, which plain data otherwise has"},
    [LP_FIO_MAX_LATENCY] = {"max_latency", KIND(MICROSECONDS), .paired = true,
     .note = "a limit on `max`, judged when the job ends"},
    [LP_FIO_RATE_MIN] = {"rate_min ratemin", KIND(NUMBER), .paired = true,
     .note = "a limit on `per_second`, over the whole job and both directions"},
    [LP_FIO_RATE_IOPS_MIN] = {"rate_iops_min", KIND(NUMBER), .paired = true, .note = "the same"},

    {"thread description comm", PASSED, .note = "clones are always threads of one process"},
    {"scramble_buffers", PASSED, .note = "no two sectors of plain data are ever alike"},
    {"random_generator softrandommap", PASSED, .note = "one generator serves any size"},
    {"do_verify verify_* verifysort* experimental_verify trim_verify_zero trim_backlog*", PASSED,
     .note = "with `verify`, all that is read or written is checked, and the first fault ends the run"},
    {"create_serialize create_fsync", PASSED, .note = "files are ready before the load starts"},
    {"clat_percentiles lat_percentiles slat_percentiles percentile_list significant_figures "
     "unit_base", PASSED, .note = "the result holds whole histograms"},

    {"write_hist_log write_iolog log_* "
     "bwavgtime iopsavgtime block_error_percentiles disk_util stats unified_rw_reporting "
     "error_dump", IGNORED, .note = "longpole writes its own result, and only the plain logs of bandwidth, IOPS and latency"},
    {"gtod_* disable_* clocksource job_start_clock_id", IGNORED,
     .note = "longpole times every request"},
    {"iodepth_low fixedbufs registerfiles sqthread_poll* hipri* "
     "nonvectored force_async userspace_reap mem iomem iomem_align mem_align hugepage-size "
     "fadvise_hint libaio_vectored", IGNORED, .note = "longpole tunes its own I/O path"},
    {"cpus_allowed_policy cpumask numa_* nice", IGNORED,
     .note = "shards are placed by `cpus_allowed` alone, one CPU each"},
    {"rate_cycle ratecycle", IGNORED, .note = "a lowest rate is judged over the whole job"},
    {"continue_on_error ignore_error exitall_on_error", IGNORED,
     .note = "an I/O error always ends the run"},
    {"openfiles", IGNORED, .values = "1", .note = "all of a job's files are open throughout"},
    {"allow_mounted_write", IGNORED, .note = "longpole never writes to a mounted device"},

    {"buffer_compress_chunk", REFUSED, .values = "512", .note = "each 512 bytes compress alike"},
    {"end_syncfs sync_file_range write_barrier", REFUSED, .values = "0",
     .note = "a job syncs only by `fsync`, `fdatasync`, `end_fsync` or `sync`"},
    {"ramp_size latency_run", REFUSED, .values = "0", .note = "a warm-up has a set time, and a search ends with its answer"},
    {"thinktime_* thinkcycles rate_ignore_thinktime", REFUSED, .values = "0",
     .note = "a pause is a sleep after so many requests have ended"},
    {"percentage_random", REFUSED, .values = "100", .note = "a job is all random or all in order"},
    {"offset_align bs_unaligned blocksize_unaligned bs_is_seq_rand rw_sequencer "
     "percentage_sequential rwmixcycle serialize_overlap sprandom spr_*",
     REFUSED, .values = "0", .note = "longpole lacks this pattern of requests"},
    {"unique_filename", REFUSED, .values = "1", .note = "longpole makes and opens a job's files before the load"},
    {"create_only unlink_each_loop file_append pre_read opendir "
     "lockfile filetype", REFUSED, .values = "0 none",
     .note = "longpole makes and opens a job's files before the load"},
    {"zonecapacity zone_* max_open_zones job_max_open_zones ignore_zone_limits read_beyond_wp "
     "recover_zbd_write_error write_zone_remainder trim_percentage num_range fdp* dataplacement "
     "data_placement plid* dp_scheme write_hint atomic nowait uncached gpu_dev_id "
     "cmd_type readfua writefua read_mode write_mode md_per_io_size pi_* apptag* deac cdb_len",
     REFUSED, .values = "0 none", .note = "longpole sends only plain reads, writes, trims and syncs"},
    {"read_iolog* replay_* merge_blktrace_* profile", REFUSED,
     .note = "longpole does not replay traces or profiles"},
    {"exec_prerun exec_postrun ioscheduler lockmem cgroup* uid gid", REFUSED,
     .note = "a job file runs no commands, and does not change the machine"},
    {0},
};
/* clang-format on */

static const char *next_word(const char *word)
{
    word += strcspn(word, " ");
    return word + (*word == ' ');
}

int lp_fio_options_index(const char *list, const char *word)
{
    int index = 0;
    for (const char *entry = list; entry && *entry; entry = next_word(entry), index++) {
        size_t length = strcspn(entry, " *");
        if (strncmp(entry, word, length) == 0 && (entry[length] == '*' || !word[length]))
            return index;
    }
    return -1;
}

const struct lp_fio_option *lp_fio_options_find(const char *name)
{
    for (const struct lp_fio_option *option = lp_fio_options; option->names; option++)
        if (lp_fio_options_index(option->names, name) >= 0)
            return option;
    return NULL;
}

char *lp_fio_options_complete(const char *start)
{
    const char *found = NULL;
    for (size_t id = 0; id < LP_FIO_ID_COUNT; id++) {
        for (const char *entry = lp_fio_options[id].names; *entry; entry = next_word(entry)) {
            if (strncmp(entry, start, strlen(start)) != 0)
                continue;
            if (found)
                return NULL;
            found = entry;
        }
    }
    return found ? lp_strndup(found, strcspn(found, " ")) : NULL;
}

char *lp_fio_options_nearest(const char *name)
{
    char *nearest = NULL;
    size_t least = 3; /* Two edits are still a typo. */
    for (const struct lp_fio_option *option = lp_fio_options; option->names; option++) {
        if (option->treatment == LP_FIO_PASSED || option->treatment == LP_FIO_IGNORED)
            continue;
        for (const char *entry = option->names; *entry; entry = next_word(entry)) {
            LP_AUTO(lp_freep) char *known = lp_strndup(entry, strcspn(entry, " *"));
            struct lp_suggestion suggestion = {.typed = name};
            lp_suggest_offer(&suggestion, known);
            if (suggestion.distance >= least)
                continue;
            least = suggestion.distance;
            free(nearest);
            nearest = LP_TAKE(known);
        }
    }
    return nearest;
}
