#include "text/decompress.h"

#include <archive.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "text/limits.h"

#define INPUT_BYTES 65536
#define MAGIC(text) .magic = {text, sizeof(text) - 1}

/* Reads up to `size` bytes; gives their count, 0 at the end, or a negative errno. */
typedef ssize_t read_function(struct lp_byte_source *source, char *buffer, size_t size);

struct format {
    const char *name;
    struct lp_slice magic;
    read_function *read; /* NULL if we cannot read it. */
    const char *advice;  /* What to do then. */
};

struct lp_byte_source {
    int fd;
    char *input;
    struct lp_slice pending;      /* Read from the file, and not yet decompressed. */
    const struct format *format;  /* NULL until the first read. */
    uint64_t bytes_in, bytes_out; /* In and out of the decompressor. */
    struct lp_error *err;         /* That of the read in progress. */

    z_stream *gzip;
    bool in_member;
    struct archive *archive;
    bool archive_empty;
    int file_rc; /* An error that libarchive's callback met. */
};

/* All use of libarchive is reached through these, so that the static agent links without it. */
static read_function *archive_reader;
static int (*archive_destructor)(struct archive *archive);

/* Closes the file at its end. */
static ssize_t read_file(struct lp_byte_source *source, char *buffer, size_t size)
{
    ssize_t got = source->fd < 0 ? 0 : read(source->fd, buffer, size);
    if (got < 0)
        return lp_error_errno(source->err, errno, "read");
    if (got == 0 && source->fd >= 0)
        close(lp_take_fd(&source->fd));
    return got;
}

/* Leaves `pending` empty only at the end of the file. */
static int fill_pending(struct lp_byte_source *source)
{
    if (source->pending.size > 0)
        return 0;
    for (size_t size = 0; size < INPUT_BYTES && source->fd >= 0;) {
        ssize_t got = read_file(source, source->input + size, INPUT_BYTES - size);
        if (got < 0)
            return (int)got;
        size += (size_t)got;
        source->pending = (struct lp_slice){source->input, size};
    }
    return 0;
}

static void consume(struct lp_byte_source *source, size_t size)
{
    source->pending = lp_slice_after(source->pending, size);
    source->bytes_in += size;
}

static ssize_t read_plain(struct lp_byte_source *source, char *buffer, size_t size)
{
    if (source->pending.size == 0)
        return read_file(source, buffer, size);
    size = LP_MIN(source->pending.size, size);
    memcpy(buffer, source->pending.data, size);
    consume(source, size);
    return (ssize_t)size;
}

static int damaged(const struct lp_byte_source *source, const char *detail)
{
    return lp_error_invalid(source->err, "the %s data is damaged (%s)", source->format->name,
                            detail);
}

static int truncated(const struct lp_byte_source *source)
{
    return lp_error_invalid(source->err, "the file is cut short: its %s data stops here",
                            source->format->name);
}

/* gzip goes to zlib directly, because libarchive 3.6 does not check its checksums. zlib repeats an
 * error, so one that follows some output is reported by the next call. */
static ssize_t read_gzip(struct lp_byte_source *source, char *buffer, size_t size)
{
    if (!source->gzip) {
        source->gzip = lp_alloc(sizeof *source->gzip);
        if (inflateInit2(source->gzip, 16 + MAX_WBITS) != Z_OK)
            return lp_error_errno(source->err, ENOMEM, "start gzip");
    }
    z_stream *gzip = source->gzip;
    gzip->next_out = (Bytef *)buffer;
    gzip->avail_out = (uInt)LP_MIN(size, UINT32_MAX);
    for (;;) {
        int rc = fill_pending(source);
        if (rc < 0 || (!source->in_member && source->pending.size == 0))
            return rc;
        if (!source->in_member && source->pending.data[0] == '\0') { /* Tape tools pad files. */
            consume(source, 1);
            continue;
        }
        gzip->next_in = (const Bytef *)source->pending.data;
        gzip->avail_in = (uInt)LP_MIN(source->pending.size, INPUT_BYTES);
        int status = inflate(gzip, Z_NO_FLUSH);
        consume(source, (size_t)((const char *)gzip->next_in - source->pending.data));
        source->in_member = status != Z_STREAM_END;
        if (status == Z_STREAM_END)
            inflateReset(gzip);
        if ((char *)gzip->next_out > buffer)
            return (char *)gzip->next_out - buffer;
        if (status == Z_BUF_ERROR)
            return truncated(source);
        if (status != Z_OK && status != Z_STREAM_END)
            return damaged(source, gzip->msg ? gzip->msg : zError(status));
    }
}

static la_ssize_t supply_archive(struct archive *archive, void *context, const void **out)
{
    (void)archive;
    struct lp_byte_source *source = context;
    source->file_rc = fill_pending(source);
    size_t size = LP_MIN(source->pending.size, INPUT_BYTES);
    *out = source->pending.data;
    consume(source, size);
    return source->file_rc < 0 ? ARCHIVE_FATAL : (la_ssize_t)size;
}

static int archive_failure(const struct lp_byte_source *source)
{
    if (source->file_rc < 0)
        return source->file_rc;
    /* libarchive tells its errors apart only by their text. */
    const char *detail = archive_error_string(source->archive);
    if (!detail || strcasestr(detail, "truncated") || strstr(detail, "No progress"))
        return truncated(source);
    if (strstr(detail, "too much memory"))
        return lp_error_invalid(source->err, "its zstd window is larger than the limit, 128 MiB; "
                                             "pipe it through `zstd -dc --long=31`");
    return damaged(source, detail);
}

static int open_archive(struct lp_byte_source *source)
{
    const char *name = source->format->name;
    struct archive *archive = source->archive = archive_read_new();
    if (!archive)
        return lp_error_errno(source->err, ENOMEM, "start %s", name);
    int status = strcmp(name, "zstd") == 0 ? archive_read_support_filter_zstd(archive)
                 : strcmp(name, "xz") == 0 ? archive_read_support_filter_xz(archive)
                                           : archive_read_support_filter_bzip2(archive);
    if (status != ARCHIVE_OK) /* A warning means that it would run an external program. */
        return lp_error_invalid(source->err,
                                "libarchive was built without %s; pipe it through "
                                "`%s -dc`",
                                name, name);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    if (archive_read_open(archive, source, NULL, supply_archive, NULL) != ARCHIVE_OK)
        return archive_failure(source);
    /* What it does not recognise, it would pass on as it is. */
    if (archive_filter_count(archive) < 2)
        return source->fd < 0 && source->bytes_in < 16 ? truncated(source)
                                                       : damaged(source, "bad header");
    struct archive_entry *entry;
    status = archive_read_next_header(archive, &entry);
    source->archive_empty = status == ARCHIVE_EOF;
    return status < ARCHIVE_OK ? archive_failure(source) : 0;
}

static ssize_t read_with_libarchive(struct lp_byte_source *source, char *buffer, size_t size)
{
    int rc = source->archive ? 0 : open_archive(source);
    if (rc < 0)
        return rc;
    ssize_t got = source->archive_empty ? 0 : archive_read_data(source->archive, buffer, size);
    if (got != 0)
        return got < 0 ? archive_failure(source) : got;
    /* After a bzip2 member, libarchive stops silently at anything but another whole header. */
    rc = fill_pending(source);
    uint64_t used = (uint64_t)archive_filter_bytes(source->archive, -1);
    if (rc == 0 && used < source->bytes_in + source->pending.size)
        return damaged(source, "other bytes follow it");
    return rc;
}

void lp_decompress_enable_libarchive(void)
{
    archive_reader = read_with_libarchive;
    archive_destructor = archive_read_free;
}

static ssize_t read_archive(struct lp_byte_source *source, char *buffer, size_t size)
{
    if (!archive_reader)
        return lp_error_invalid(source->err, "this program cannot read %s", source->format->name);
    return archive_reader(source, buffer, size);
}

static const struct format formats[] = {
    {"gzip", MAGIC("\x1f\x8b"), .read = read_gzip},
    {"zstd", MAGIC("\x28\xb5\x2f\xfd"), .read = read_archive},
    {"zstd", MAGIC("\x50\x2a\x4d\x18"), .read = read_archive}, /* pzstd's skippable frame */
    {"xz", MAGIC("\xfd\x37zXZ"), .read = read_archive},
    {"bzip2", MAGIC("BZh"), .read = read_archive},
    {"an lz4 file", MAGIC("\x04\x22\x4d\x18"), .advice = "pipe it through `lz4 -dc`"},
    {"a zip archive or a spreadsheet", MAGIC("PK\x03\x04"),
     .advice = "unzip it, or save it as CSV"},
    {"an Excel workbook", MAGIC("\xd0\xcf\x11\xe0"), .advice = "save it as CSV"},
    {"plain", MAGIC(""), .read = read_plain},
};

static int choose_format(struct lp_byte_source *source)
{
    int rc = fill_pending(source);
    if (rc < 0)
        return rc;
    const struct format *format = formats;
    while (source->pending.size < format->magic.size ||
           memcmp(source->pending.data, format->magic.data, format->magic.size) != 0)
        format++;
    if (!format->read)
        return lp_error_invalid(source->err, "this is %s; %s", format->name, format->advice);
    source->format = format;
    return 0;
}

int lp_byte_source_read(struct lp_byte_source *source, char *buffer, size_t size, size_t *out_size,
                        struct lp_error *err)
{
    source->err = err;
    *out_size = 0;
    int rc = source->format ? 0 : choose_format(source);
    while (rc == 0 && *out_size < size) {
        ssize_t got = source->format->read(source, buffer + *out_size, size - *out_size);
        if (got <= 0)
            return (int)got;
        *out_size += (size_t)got;
        source->bytes_out += (uint64_t)got;
        if (source->format->read != read_plain &&
            source->bytes_out >
                LP_LIMIT_EXPANSION_FREE_BYTES + LP_LIMIT_EXPANSION * source->bytes_in)
            return lp_error_invalid(err,
                                    "it expands more than the limit, %d times; if that is right, "
                                    "pipe it through `%s -dc`",
                                    LP_LIMIT_EXPANSION, source->format->name);
    }
    return rc;
}

struct lp_byte_source *lp_byte_source_new(int fd, struct lp_slice bytes)
{
    struct lp_byte_source *source = lp_alloc(sizeof *source);
    source->fd = fd;
    source->pending = bytes;
    source->input = fd >= 0 ? lp_resize(NULL, INPUT_BYTES, 1) : NULL;
    return source;
}

void lp_byte_source_free(struct lp_byte_source *source)
{
    if (source->archive)
        archive_destructor(source->archive);
    if (source->gzip)
        inflateEnd(source->gzip);
    lp_closep(&source->fd);
    free(source->gzip);
    free(source->input);
    free(source);
}
