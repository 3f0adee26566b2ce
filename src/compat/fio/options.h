/* Every option of fio, and what longpole does about it. docs/fio.md lists the same rows. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The options that are translated, which are also the first rows of the table. */
enum lp_fio_id {
    LP_FIO_NAME,
    LP_FIO_RW,
    LP_FIO_RWMIXREAD,
    LP_FIO_RWMIXWRITE,
    LP_FIO_BS,
    LP_FIO_BSRANGE,
    LP_FIO_BSSPLIT,
    LP_FIO_IOENGINE,
    LP_FIO_IODEPTH,
    LP_FIO_BATCH_SUBMIT,
    LP_FIO_BATCH_COMPLETE,
    LP_FIO_NUMJOBS,
    LP_FIO_DIRECT,
    LP_FIO_BUFFERED,
    LP_FIO_SYNC,
    LP_FIO_FSYNC,
    LP_FIO_FDATASYNC,
    LP_FIO_INVALIDATE,
    LP_FIO_FILENAME,
    LP_FIO_FILENAME_FORMAT,
    LP_FIO_DIRECTORY,
    LP_FIO_NRFILES,
    LP_FIO_SIZE,
    LP_FIO_FILESIZE,
    LP_FIO_OFFSET,
    LP_FIO_OFFSET_INCREMENT,
    LP_FIO_OVERWRITE,
    LP_FIO_FALLOCATE,
    LP_FIO_IO_SIZE,
    LP_FIO_NUMBER_IOS,
    LP_FIO_LOOPS,
    LP_FIO_RUNTIME,
    LP_FIO_TIME_BASED,
    LP_FIO_RAMP_TIME,
    LP_FIO_STONEWALL,
    LP_FIO_RATE,
    LP_FIO_RATE_IOPS,
    LP_FIO_RATE_PROCESS,
    LP_FIO_THINKTIME,
    LP_FIO_NORANDOMMAP,
    LP_FIO_RANDOM_DISTRIBUTION,
    LP_FIO_RANDREPEAT,
    LP_FIO_RANDSEED,
    LP_FIO_CPUS_ALLOWED,
    LP_FIO_GROUP_REPORTING,
    LP_FIO_NEW_GROUP,
    LP_FIO_KB_BASE,
    LP_FIO_END_FSYNC,
    LP_FIO_FSYNC_ON_CLOSE,
    LP_FIO_VERIFY,
    LP_FIO_ZERO_BUFFERS,
    LP_FIO_COMPRESS,
    LP_FIO_DEDUPE,
    LP_FIO_PATTERN,
    LP_FIO_BLOCKALIGN,
    LP_FIO_STARTDELAY,
    LP_FIO_WAIT_FOR,
    LP_FIO_EXITALL,
    LP_FIO_UNLINK,
    LP_FIO_SERVICE,
    LP_FIO_CREATE_ON_OPEN,
    LP_FIO_ALLOW_CREATE,
    LP_FIO_FILL_DEVICE,
    LP_FIO_VERIFY_ONLY,
    LP_FIO_VERIFY_PATTERN,
    LP_FIO_THINKTIME_BLOCKS,
    LP_FIO_SUBMIT_MODE,
    LP_FIO_EXIT_WHAT,
    LP_FIO_FLOW,
    LP_FIO_FLOW_ID,
    LP_FIO_FLOW_SLEEP,
    LP_FIO_PRIOCLASS,
    LP_FIO_PRIO,
    LP_FIO_PRIOHINT,
    LP_FIO_CMDPRIO_PERCENTAGE,
    LP_FIO_CMDPRIO_BSSPLIT,
    LP_FIO_CMDPRIO_CLASS,
    LP_FIO_CMDPRIO,
    LP_FIO_CMDPRIO_HINT,
    LP_FIO_ZONEMODE,
    LP_FIO_ZONESIZE,
    LP_FIO_ZONERANGE,
    LP_FIO_ZONESKIP,
    LP_FIO_SEQUENCE_STRIDE,
    LP_FIO_DEDUPE_MODE,
    LP_FIO_DEDUPE_SET,
    LP_FIO_DEDUPE_GLOBAL,
    LP_FIO_STEADY,
    LP_FIO_STEADY_DURATION,
    LP_FIO_STEADY_RAMP,
    LP_FIO_STEADY_INTERVAL,
    LP_FIO_LATENCY_TARGET,
    LP_FIO_LATENCY_WINDOW,
    LP_FIO_LATENCY_PERCENTILE,
    LP_FIO_BW_LOG,
    LP_FIO_IOPS_LOG,
    LP_FIO_LAT_LOG,
    LP_FIO_LOG_AVG_MSEC,
    LP_FIO_LOG_OFFSET,
    LP_FIO_LOG_PRIO,
    LP_FIO_PER_JOB_LOGS,
    LP_FIO_REFILL,
    LP_FIO_MAX_LATENCY,
    LP_FIO_RATE_MIN,
    LP_FIO_RATE_IOPS_MIN,
    LP_FIO_ID_COUNT,
};

enum lp_fio_treatment {
    LP_FIO_TRANSLATED,
    LP_FIO_PASSED,  /* It makes no difference here. */
    LP_FIO_IGNORED, /* With a warning: it concerns fio's reports or tuning. */
    LP_FIO_REFUSED, /* It would change the workload. */
};

enum lp_fio_kind {
    LP_FIO_TEXT,
    LP_FIO_OPTIONAL_TEXT, /* It may be bare. */
    LP_FIO_CHOICE,        /* Its number is the index among `values`. */
    LP_FIO_FLAG,          /* 0 or 1; bare is 1. */
    LP_FIO_NUMBER,
    LP_FIO_EXTENT,  /* A size or a percentage. */
    LP_FIO_SECONDS, /* A time, named for the unit of a bare number. */
    LP_FIO_MICROSECONDS,
};

/* Lists are words with a space between. */
struct lp_fio_option {
    /* One translated option and its aliases, or several others, where "*" is any ending. */
    const char *names;
    enum lp_fio_treatment treatment;
    enum lp_fio_kind kind;
    bool paired;         /* The value may be READ,WRITE. */
    bool has_no_aliases; /* To fio its names are options of their own. */
    const char *values;  /* The choices; or those at which an untranslated option does nothing. */
    const char *note;    /* For the manual, and the reason in a message. */
};

extern const struct lp_fio_option lp_fio_options[]; /* Ends with a row that has no names. */

/* The first row that has the name, or NULL. */
const struct lp_fio_option *lp_fio_options_find(const char *name);
/* A new copy of the only translated option that starts so, or NULL. */
char *lp_fio_options_complete(const char *start);
/* A new copy of the workload option that `name` looks like a typo of, or NULL. */
char *lp_fio_options_nearest(const char *name);
/* Where a word is in one of a row's lists, or -1. */
int lp_fio_options_index(const char *list, const char *word);
