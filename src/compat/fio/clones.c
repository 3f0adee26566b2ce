#include "compat/fio/clones.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/units.h"
#include "compat/fio/features.h"
#include "compat/put.h"

/* Which file a clone of a fio section works on, and which part of it. Files and devices are looked
 * at for their sizes, and never opened. */

struct file {
    char *path;    /* As fio would name it. */
    char *storage; /* Its directory, or the device. */
    char *name;    /* For the key `file`; NULL if any scratch file will do. */
    const struct lp_node *line;
    bool exists;
    bool is_short; /* When the section starts, so that fio would lay it out. */
    uint64_t offset_bytes, data_bytes;
    uint64_t pass_bytes; /* What one pass transfers. */
};

/* The part of a count that goes to one of a clone's files; the first get the remainder. */
static inline uint64_t files_share(const struct lp_fio_layout *layout, uint64_t count,
                                   uint32_t index)
{
    return count / layout->file_count + (index < count % layout->file_count);
}

/* Saturates, so that the plan refuses an overflow as too large. */
static uint64_t times(uint64_t a, uint64_t b)
{
    uint64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static void file_done(struct file *file)
{
    free(file->path);
    free(file->storage);
    free(file->name);
    *file = (struct file){0};
}

/* In a list of names a colon separates, unless a backslash stands before it. */
static const char *end_of_name(const char *name)
{
    while (*name && *name != ':')
        name += strncmp(name, "\\:", 2) == 0 ? 2 : 1;
    return name;
}

static const char *next_name(const char *name)
{
    const char *end = end_of_name(name);
    return end + strspn(end, ":");
}

static uint32_t count_names(const char *list)
{
    uint32_t count = 1;
    while (list && *(list = next_name(list)))
        count++;
    return count;
}

static char *name_at(const char *list, uint32_t index)
{
    for (uint32_t i = index % count_names(list); i > 0; i--)
        list = next_name(list);
    const char *end = end_of_name(list);
    char *name = lp_alloc((size_t)(end - list) + 1);
    for (char *to = name; list < end; list++)
        if (strncmp(list, "\\:", 2) != 0)
            *to++ = *list;
    return name;
}

void lp_fio_files_count(struct lp_fio_layout *layout)
{
    const struct lp_fio_value *values = layout->section->values;
    const char *format = values[LP_FIO_FILENAME_FORMAT].text;
    bool is_small = lp_fio_small_file_op(layout->section) != NULL;
    bool is_numbered =
        is_small || (!values[LP_FIO_FILENAME].line && (!format || strcasestr(format, "$filenum")));
    layout->file_count = is_small ? 1 : count_names(values[LP_FIO_FILENAME].text);
    layout->files_each =
        is_numbered ? (uint32_t)LP_MIN(LP_MAX(values[LP_FIO_NRFILES].number, 1), UINT32_MAX) : 1;
}

static char *fill_format(const struct lp_fio_section *section, const char *clone, const char *file)
{
    const char *format = section->values[LP_FIO_FILENAME_FORMAT].text;
    format = format ? format : "$jobname.$jobnum.$filenum";
    const char *const words[][2] = {
        {"$jobname", section->header->key}, {"$jobnum", clone}, {"$filenum", file}};
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    while (*format) {
        size_t i = 0;
        while (i < LP_COUNT(words) && strncasecmp(format, words[i][0], strlen(words[i][0])) != 0)
            i++;
        if (i < LP_COUNT(words))
            fputs(words[i][1], out);
        else
            fputc(*format, out);
        format += i < LP_COUNT(words) ? strlen(words[i][0]) : 1;
    }
    fclose(out);
    return text;
}

static bool is_device(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (S_ISBLK(status.st_mode) || S_ISCHR(status.st_mode));
}

/* NULL if the section names no file, and has a size that does not depend on one. */
static char *choose_name(const struct lp_fio_section *section, uint32_t clone, uint32_t index)
{
    const char *job = section->header->key;
    const char *list = section->values[LP_FIO_FILENAME].text;
    const char *format = section->values[LP_FIO_FILENAME_FORMAT].text;
    const struct lp_fio_value *size = &section->values[LP_FIO_SIZE];
    if (list)
        return name_at(list, index);
    if (is_device(job))
        return lp_strdup(job);
    if (!format && ((size->number && !size->is_percent) || lp_fio_number(section, LP_FIO_FILESIZE)))
        return NULL;
    LP_AUTO(lp_freep) char *number = lp_format("%u", clone);
    return fill_format(section, number, "0");
}

static void locate(const struct lp_fio_layout *layout, uint32_t clone, uint32_t index,
                   struct file *file)
{
    const struct lp_fio_section *section = layout->section;
    const struct lp_fio_value *engine = &section->values[LP_FIO_IOENGINE];
    const char *folders = section->values[LP_FIO_DIRECTORY].text;
    LP_AUTO(lp_freep) char *folder = folders ? name_at(folders, clone) : NULL;
    LP_AUTO(lp_freep) char *name = choose_name(section, clone, index);
    file->line = lp_fio_line(section, folders ? LP_FIO_DIRECTORY : LP_FIO_FILENAME);
    if (engine->line && strcmp(engine->text, "null") == 0) {
        file->path = lp_strdup("/dev/null");
    } else if (name) {
        file->path = folder ? lp_format("%s/%s", folder, name) : LP_TAKE(name);
    } else {
        file->path = lp_format("%s/%s.%u.0", folder ? folder : ".", section->header->key, clone);
        if (layout->files == LP_FIO_FILES_SCRATCH && access(file->path, F_OK) < 0) {
            file->storage = lp_strdup(folder ? folder : ".");
            return;
        }
    }

    const char *slash = strrchr(file->path, '/');
    file->name = lp_strdup(slash ? slash + 1 : file->path);
    if (is_device(file->path))
        file->storage = lp_strdup(file->path);
    else if (slash)
        file->storage = lp_strndup(file->path, LP_MAX((size_t)(slash - file->path), 1));
    else
        file->storage = lp_strdup(".");
}

/* sysfs tells even those who may not open the device. */
static uint64_t device_bytes(dev_t device)
{
    LP_AUTO(lp_freep)
    char *path = lp_format("/sys/dev/block/%u:%u/size", major(device), minor(device));
    LP_AUTO(lp_input_done) struct lp_input sectors = {0};
    struct lp_error unused;
    return lp_input_read_bytes(path, 64, &sectors, &unused) < 0
               ? 0
               : strtoull(sectors.data, NULL, 10) * 512;
}

/* Of the file as it will be when the section starts; 0 if that is not known. */
static uint64_t find_size(const struct lp_fio_layout *layout, struct file *file)
{
    struct stat status;
    file->exists = file->name && stat(file->path, &status) == 0;
    if (file->exists)
        return S_ISBLK(status.st_mode) ? device_bytes(status.st_rdev) : (uint64_t)status.st_size;
    const char *planned = file->name ? lp_node_text(layout->planned, file->path) : NULL;
    return planned ? strtoull(planned, NULL, 10) : 0;
}

static uint64_t bytes_of(const struct lp_fio_value *value, uint64_t total_bytes)
{
    if (!value->is_percent)
        return value->number;
    return total_bytes / 100 * value->number + total_bytes % 100 * value->number / 100;
}

static int find_offset(const struct lp_fio_layout *layout, uint32_t clone, uint64_t file_bytes,
                       struct file *file, struct lp_error *err)
{
    const struct lp_fio_value *start = &layout->section->values[LP_FIO_OFFSET];
    const struct lp_fio_value *step = &layout->section->values[LP_FIO_OFFSET_INCREMENT];
    const struct lp_fio_value *share = start->is_percent ? start : step;
    if (share->is_percent && share->number && file_bytes == 0)
        return lp_fio_invalid(share->line, err,
                              "a percentage needs a file that exists; %s does not", file->path);
    uint64_t offset = 0;
    if (__builtin_mul_overflow(bytes_of(step, file_bytes), clone, &offset) || offset > INT64_MAX)
        return lp_fio_invalid(step->line, err, "%s is out of range", step->text);
    offset += bytes_of(start, file_bytes);
    uint64_t block = share->is_percent ? layout->least_bytes : 1;
    file->offset_bytes = offset + (block - offset % block) % block;
    return 0;
}

/* A little is left for the file system's own records. */
static uint64_t share_of_free_space(const struct lp_fio_layout *layout, const char *folder)
{
    struct statvfs disk;
    if (statvfs(folder, &disk) < 0)
        return 0;
    bool is_shared = layout->section->values[LP_FIO_FILENAME].line;
    uint64_t clones = is_shared ? 1 : LP_MAX(lp_fio_number(layout->section, LP_FIO_NUMJOBS), 1);
    return (uint64_t)disk.f_bavail * disk.f_frsize / 100 * 99 / clones / layout->file_count /
           layout->files_each;
}

static int find_extent(const struct lp_fio_layout *layout, uint32_t index, uint64_t file_bytes,
                       struct file *file, struct lp_error *err)
{
    const struct lp_fio_section *section = layout->section;
    const struct lp_fio_value *size = &section->values[LP_FIO_SIZE];
    uint64_t block = layout->least_bytes;
    bool sized = size->number && !size->is_percent;
    uint64_t own_bytes = files_share(layout, size->number / block, index) * block;
    uint64_t given_bytes = lp_fio_number(section, LP_FIO_FILESIZE);
    uint64_t total_bytes = given_bytes ? given_bytes : file_bytes;
    if (!sized && total_bytes == 0 && lp_fio_number(section, LP_FIO_FILL_DEVICE))
        total_bytes = share_of_free_space(layout, file->storage);
    if (!sized && total_bytes == 0)
        return lp_node_invalid(lp_fio_line(section, LP_FIO_SIZE), err,
                               "%s %s, so the job needs a size in bytes", file->path,
                               file->exists ? "has no size" : "does not exist");

    uint64_t bytes = total_bytes - LP_MIN(file->offset_bytes, total_bytes);
    if (sized && !given_bytes)
        bytes = own_bytes / layout->files_each;
    else if (size->number && size->is_percent)
        bytes = LP_MIN(bytes, bytes_of(size, total_bytes));
    file->data_bytes = bytes / block * block;
    file->pass_bytes =
        LP_MIN(times(file->data_bytes, layout->files_each), sized ? own_bytes : UINT64_MAX);
    if (file->pass_bytes == 0)
        return lp_node_invalid(lp_fio_line(section, LP_FIO_SIZE), err,
                               "the job's part of %s is smaller than one request, %s", file->path,
                               lp_units_exact_integer(block, LP_UNIT_BYTES).text);
    return 0;
}

/* Fills in a zeroed *file, which the caller releases even after an error. */
static int file_find(const struct lp_fio_layout *layout, uint32_t clone, uint32_t index,
                     struct file *file, struct lp_error *err)
{
    locate(layout, clone, index, file);
    uint64_t file_bytes = find_size(layout, file);
    /* A scratch file there would measure memory under a disk's name. */
    if (!file->exists && lp_fio_options_index("/dev /dev/mapper /dev/disk/*", file->storage) >= 0)
        return lp_node_invalid(file->line, err, "there is no device %s", file->path);
    if (file->name && (!*file->name || strcmp(file->path, "-") == 0))
        return lp_node_invalid(file->line, err, "\"%s\" is not the name of a file", file->path);
    if (!file->exists && file_bytes == 0 &&
        !lp_fio_is_left_on(layout->section, LP_FIO_ALLOW_CREATE))
        return lp_fio_invalid(lp_fio_line(layout->section, LP_FIO_ALLOW_CREATE), err,
                              "%s does not exist", file->path);
    if (!file->exists && file_bytes == 0 && layout->only_checks)
        return lp_fio_invalid(lp_fio_line(layout->section, LP_FIO_VERIFY), err,
                              "%s does not exist; if an earlier run wrote it, all of it is lost",
                              file->path);
    int rc = find_offset(layout, clone, file_bytes, file, err);
    if (rc == 0)
        rc = find_extent(layout, index, file_bytes, file, err);
    file->is_short = file_bytes < file->offset_bytes + file->data_bytes;
    if (rc == 0 && layout->files == LP_FIO_FILES_READ_ONLY && file->is_short &&
        !is_device(file->path))
        return lp_node_invalid(
            file->line, err, "%s would have to be laid out, which --readonly forbids", file->path);
    if (rc < 0 || !file->name || file->exists)
        return rc;
    LP_AUTO(lp_freep)
    char *end =
        lp_format("%ju", (uintmax_t)LP_MAX(file_bytes, file->offset_bytes + file->data_bytes));
    lp_node_put(layout->planned, file->path, lp_node_scalar(end, file->line->location));
    return 0;
}

/* The clones that become one job. */
struct group {
    const struct lp_fio_clones *clones;
    const struct lp_fio_section *section;
    uint32_t file_index;
    const struct file *files; /* One a clone. */
    uint32_t first, count;
};

static bool share_a_file(const struct group *group)
{
    return group->count == 1 || strcmp(group->files[0].path, group->files[1].path) == 0;
}

static uint64_t increment_bytes(const struct group *group)
{
    return group->count == 1 ? 0 : group->files[1].offset_bytes - group->files[0].offset_bytes;
}

/* Whether the files have their names from a format, with numbers that are in no folder's name. */
static bool has_numbered_names(const struct group *group)
{
    const struct lp_fio_section *section = group->section;
    const char *format = section->values[LP_FIO_FILENAME_FORMAT].text;
    const char *number = format ? strcasestr(format, "$jobnum") : NULL;
    return group->files->name && !section->values[LP_FIO_FILENAME].line &&
           !is_device(group->files->path) && !(number && strchr(number, '/'));
}

/* A job has one storage and one size, and either one file or one for each shard. Clones that keep
 * their files stay apart unless they are reported together, so that each has its own intervals. */
static bool fits_one_job(const struct group *group)
{
    const struct file *first = group->files;
    bool shared = share_a_file(group);
    bool is_joined = group->clones->layout.files != LP_FIO_FILES_SCRATCH &&
                     lp_fio_number(group->section, LP_FIO_GROUP_REPORTING) &&
                     has_numbered_names(group);
    for (uint32_t i = 0; i < group->count; i++) {
        const struct file *file = &group->files[i];
        if (strcmp(file->storage, first->storage) != 0 || file->data_bytes != first->data_bytes ||
            file->offset_bytes != first->offset_bytes + (shared ? i * increment_bytes(group) : 0) ||
            (shared      ? strcmp(file->path, first->path) != 0
             : is_joined ? file->exists != first->exists || file->is_short != first->is_short
                         : file->exists || group->clones->layout.files != LP_FIO_FILES_SCRATCH))
            return false;
    }
    return true;
}

static void put_shards(const struct group *group, struct lp_node *job)
{
    const char *location = lp_fio_line(group->section, LP_FIO_NUMJOBS)->location;
    struct lp_node *list = lp_node_put(job, "shards", lp_node_new(LP_NODE_LIST, location));
    for (uint32_t i = 0; i < group->count; i++) {
        LP_AUTO(lp_freep) char *id = lp_format("%u", group->clones->first_shard + group->first + i);
        lp_node_append(list, lp_node_scalar(id, location));
    }
}

static void put_pace(const struct group *group, struct lp_node *job)
{
    const struct lp_fio_requests *requests = &group->clones->requests;
    const struct lp_fio_layout *layout = &group->clones->layout;
    bool in_turn = lp_fio_clones_take_turns(group->clones);
    lp_put_integer(job, "shard_info.parallelism",
                   in_turn ? requests->depth
                           : files_share(layout, requests->depth, group->file_index),
                   LP_UNIT_COUNT, lp_fio_line(group->section, LP_FIO_IODEPTH));
    if (requests->rate_line)
        lp_put_double(job, "shard_info.rate",
                      requests->per_second / (in_turn ? 1 : layout->file_count), LP_UNIT_RATE,
                      requests->rate_line);
    const struct lp_fio_value *runtime = &group->section->values[LP_FIO_RUNTIME];
    if (runtime->number)
        lp_put_integer(job, "duration", runtime->number / (in_turn ? layout->file_count : 1),
                       LP_UNIT_DURATION, runtime->line);
}

static void put_file(const struct group *group, struct lp_node *job)
{
    const struct lp_fio_section *section = group->section;
    const struct file *file = group->files;
    const struct lp_node *named = lp_fio_line(section, LP_FIO_FILENAME);
    if (strcmp(file->storage, ".") != 0)
        lp_put_text(job, "storage", file->storage, file->line);
    uint32_t files_each = group->clones->layout.files_each;
    bool has_own_names =
        !share_a_file(group) && group->clones->layout.files != LP_FIO_FILES_SCRATCH;
    if (has_numbered_names(group) && (files_each > 1 || has_own_names)) {
        LP_AUTO(lp_freep) char *clone = lp_format("%u", group->first);
        LP_AUTO(lp_freep)
        char *path = fill_format(section, share_a_file(group) ? clone : "$jobnum",
                                 files_each > 1 ? "$filenum" : "0");
        lp_put_text(job, "file", basename(path), named);
    } else if (file->name) {
        lp_put_text(job, "file", file->name, named);
    }
    if (files_each > 1) {
        const struct lp_fio_value *order = &section->values[LP_FIO_SERVICE];
        lp_put_integer(job, "files", files_each, LP_UNIT_COUNT,
                       lp_fio_line(section, LP_FIO_NRFILES));
        if (order->line)
            lp_put_text(job, "file_order", order->text, order->line);
    }
    lp_put_flag(job, "file_per_shard", !share_a_file(group), named);
    bool by_filesize = lp_fio_number(section, LP_FIO_FILESIZE) > 0;
    lp_put_integer(job, "shard_info.data_size", file->data_bytes, LP_UNIT_BYTES,
                   lp_fio_line(section, by_filesize ? LP_FIO_FILESIZE : LP_FIO_SIZE));
    if (file->offset_bytes)
        lp_put_integer(job, "offset", file->offset_bytes, LP_UNIT_BYTES,
                       lp_fio_line(section, LP_FIO_OFFSET));
    if (increment_bytes(group))
        lp_put_integer(job, "offset_increment", increment_bytes(group), LP_UNIT_BYTES,
                       lp_fio_line(section, LP_FIO_OFFSET_INCREMENT));
}

/* What a clone transfers in all; 0 if only time ends it. */
static uint64_t limit_bytes(const struct group *group)
{
    const struct lp_fio_section *section = group->section;
    if (lp_fio_number(section, LP_FIO_TIME_BASED) && lp_fio_number(section, LP_FIO_RUNTIME))
        return 0;
    const struct lp_fio_value *asked = &section->values[LP_FIO_IO_SIZE];
    uint64_t bytes = group->files->pass_bytes;
    if (asked->number && asked->is_percent)
        bytes = LP_MAX(times(bytes, asked->number) / 100, 1);
    else if (asked->number)
        bytes = LP_MAX(files_share(&group->clones->layout, asked->number, group->file_index), 1);
    return times(times(bytes, 1U + group->clones->requests.trims_first),
                 LP_MAX(lp_fio_number(section, LP_FIO_LOOPS), 1));
}

static void put_limits(const struct group *group, struct lp_node *job)
{
    const struct lp_fio_section *section = group->section;
    if (limit_bytes(group) == 0)
        return;
    bool by_io_size = lp_fio_number(section, LP_FIO_IO_SIZE) > 0;
    lp_put_integer(job, "shard_info.limit_bytes", limit_bytes(group), LP_UNIT_BYTES,
                   lp_fio_line(section, by_io_size ? LP_FIO_IO_SIZE : LP_FIO_SIZE));
    if (lp_fio_number(section, LP_FIO_RAMP_TIME))
        lp_put_flag(job, "limit_warmup", true, lp_fio_line(section, LP_FIO_RAMP_TIME));
    const struct lp_fio_value *requests = &section->values[LP_FIO_NUMBER_IOS];
    uint64_t count = times(requests->number, LP_MAX(lp_fio_number(section, LP_FIO_LOOPS), 1));
    const struct lp_fio_value *loops = &section->values[LP_FIO_LOOPS];
    if (count)
        lp_put_integer(job, "shard_info.limit",
                       files_share(&group->clones->layout,
                                   times(count, 1U + group->clones->requests.trims_first),
                                   group->file_index),
                       LP_UNIT_COUNT, requests->line);
    else if (loops->number > 1)
        lp_put_integer(job, "loop_bytes", limit_bytes(group) / loops->number, LP_UNIT_BYTES,
                       loops->line);
}

static void put_mix_seed(const struct group *group, struct lp_node *job)
{
    const struct lp_fio_section *section = group->section;
    const struct lp_fio_value *seed = &section->values[LP_FIO_RANDSEED];
    if (!lp_node_get(job, "random_mix") ||
        (!seed->line && !lp_fio_is_left_on(section, LP_FIO_RANDREPEAT)))
        return;
    lp_put_integer(job, "mix_clone", group->clones->first_number + group->first, LP_UNIT_COUNT,
                   section->header);
    if (seed->line) /* Its upper half has no bearing on the mix. */
        lp_put_integer(job, "mix_seed", (uint32_t)seed->number, LP_UNIT_COUNT, seed->line);
}

/* fio fills a file only if it is too short, and the job reads or says overwrite. That matters: the
 * first write to a block costs a sync far more than a later one does. */
static void put_layout(const struct group *group, struct lp_node *job)
{
    const struct lp_fio_section *section = group->section;
    bool is_short = false;
    for (uint32_t i = 0; i < group->count; i++)
        is_short |= group->files[i].is_short;
    bool wants_data =
        group->clones->requests.reads || (lp_fio_number(section, LP_FIO_OVERWRITE) &&
                                          !lp_fio_number(section, LP_FIO_CREATE_ON_OPEN));
    if (!is_short || !wants_data)
        lp_put_flag(job, "options.fill", false, lp_fio_line(section, LP_FIO_OVERWRITE));
    if (is_short && group->files->exists)
        lp_put_flag(job, "options.extend", true, lp_fio_line(section, LP_FIO_SIZE));
}

static void add_job(const struct group *group, struct lp_node *jobs)
{
    struct lp_node *job = lp_node_append(jobs, lp_node_copy(group->clones->requests.job));
    put_shards(group, job);
    put_pace(group, job);
    put_file(group, job);
    put_limits(group, job);
    put_layout(group, job);
    put_mix_seed(group, job);
    if (group->clones->layout.file_count == 1)
        lp_fio_features_put_logs(group->section, group->clones->first_number + group->first, job);
}

static void add_small_files(const struct lp_fio_clones *clones, const char *op,
                            struct lp_node *jobs)
{
    const struct lp_fio_section *section = clones->layout.section;
    const struct lp_fio_value *values = section->values;
    const struct lp_node *line = values[LP_FIO_IOENGINE].line;
    struct lp_node *job = lp_node_append(jobs, lp_node_new(LP_NODE_MAP, section->header->location));
    bool removes = strcmp(op, "unlink") == 0;
    lp_put_text(job, "type", removes ? op : "create", line);
    put_shards(&(struct group){.clones = clones, .section = section, .count = clones->count}, job);
    lp_put_integer(job, "shard_info.parallelism", 1, LP_UNIT_COUNT, line);
    lp_put_integer(job, "shard_info.files_count", clones->layout.files_each, LP_UNIT_COUNT,
                   lp_fio_line(section, LP_FIO_NRFILES));
    uint64_t bytes = values[LP_FIO_FILESIZE].number
                         ? times(values[LP_FIO_FILESIZE].number, clones->layout.files_each)
                         : values[LP_FIO_SIZE].number;
    if (removes)
        lp_put_integer(job, "shard_info.data_size", LP_MAX(bytes, 512), LP_UNIT_BYTES, line);
    else
        lp_put_text(job, "file_op", op, line);
    if (values[LP_FIO_DIRECTORY].line) {
        LP_AUTO(lp_freep) char *folder = name_at(values[LP_FIO_DIRECTORY].text, 0);
        lp_put_text(job, "storage", folder, values[LP_FIO_DIRECTORY].line);
    }
    if (values[LP_FIO_RUNTIME].number)
        lp_put_integer(job, "duration", values[LP_FIO_RUNTIME].number, LP_UNIT_DURATION,
                       values[LP_FIO_RUNTIME].line);
}

static void add_groups(const struct lp_fio_clones *clones, uint32_t file_index,
                       const struct file *files, struct lp_node *jobs)
{
    struct group group = {clones, clones->layout.section, file_index, files, 0, clones->count};
    if (!fits_one_job(&group))
        group.count = 1;
    for (; group.first < clones->count; group.first += group.count) {
        group.files = files + group.first;
        add_job(&group, jobs);
    }
}

int lp_fio_clones_add_jobs(const struct lp_fio_clones *clones, uint32_t file_index,
                           struct lp_node *jobs, struct lp_error *err)
{
    const char *small_op = lp_fio_small_file_op(clones->layout.section);
    if (small_op) {
        add_small_files(clones, small_op, jobs);
        return 0;
    }
    struct file *files = lp_alloc_array(clones->count, sizeof *files);
    int rc = 0;
    for (uint32_t i = 0; rc == 0 && i < clones->count; i++)
        rc = file_find(&clones->layout, i, file_index, &files[i], err);
    if (rc == 0)
        add_groups(clones, file_index, files, jobs);
    for (uint32_t i = 0; i < clones->count; i++)
        file_done(&files[i]);
    free(files);
    return rc;
}
