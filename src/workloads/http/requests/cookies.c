#include "workloads/http/requests/cookies.h"

#include <time.h>

/* Section 6.1 asks for at least 4096 bytes and 50 cookies; browsers keep 180. */
enum {
    COOKIE_BYTES_MAX = 8192,
    COOKIES_MAX = 180
};

/* In the jar it is followed by its texts, in this order. The jar is in the order of sending: the
 * longest paths first, and then the oldest. */
struct record {
    int64_t expires_ms;
    uint32_t serial; /* Higher for one that was made later. */
    uint16_t name_size, value_size, domain_size, path_size;
    bool host_only, secure_only;
};

struct cookie {
    struct lp_slice name, value, domain, path;
    int64_t expires_ms;
    uint32_t serial;
    bool host_only, secure_only;
};

static size_t stored_size(const struct cookie *cookie)
{
    return sizeof(struct record) + cookie->name.size + cookie->value.size + cookie->domain.size +
           cookie->path.size;
}

static struct cookie cookie_at(const struct lp_buffer *jar, size_t offset)
{
    struct record record;
    memcpy(&record, jar->data + offset, sizeof record);
    const char *name = jar->data + offset + sizeof record;
    const char *value = name + record.name_size;
    const char *domain = value + record.value_size;
    return (struct cookie){.name = {name, record.name_size},
                           .value = {value, record.value_size},
                           .domain = {domain, record.domain_size},
                           .path = {domain + record.domain_size, record.path_size},
                           .expires_ms = record.expires_ms,
                           .serial = record.serial,
                           .host_only = record.host_only,
                           .secure_only = record.secure_only};
}

static void insert(struct lp_buffer *jar, size_t offset, const struct cookie *cookie)
{
    const struct record record = {.expires_ms = cookie->expires_ms,
                                  .serial = cookie->serial,
                                  .name_size = (uint16_t)cookie->name.size,
                                  .value_size = (uint16_t)cookie->value.size,
                                  .domain_size = (uint16_t)cookie->domain.size,
                                  .path_size = (uint16_t)cookie->path.size,
                                  .host_only = cookie->host_only,
                                  .secure_only = cookie->secure_only};
    size_t size = stored_size(cookie);
    lp_buffer_room(jar, size);
    char *at = jar->data + offset;
    memmove(at + size, at, jar->size - offset);
    jar->size += size;
    at = mempcpy(at, &record, sizeof record);
    at = mempcpy(at, cookie->name.data, cookie->name.size);
    at = mempcpy(at, cookie->value.data, cookie->value.size);
    at = mempcpy(at, cookie->domain.data, cookie->domain.size);
    memcpy(at, cookie->path.data, cookie->path.size);
}

static void remove_at(struct lp_buffer *jar, size_t offset)
{
    const struct cookie cookie = cookie_at(jar, offset);
    jar->size -= stored_size(&cookie);
    memmove(jar->data + offset, jar->data + offset + stored_size(&cookie), jar->size - offset);
}

/* Gives the text before the first `mark`, or all of it, and leaves what follows the mark. */
static struct lp_slice take_until(struct lp_slice *text, char mark)
{
    const char *end = memchr(text->data, mark, text->size);
    struct lp_slice taken = {text->data, end ? (size_t)(end - text->data) : text->size};
    *text = lp_slice_after(*text, taken.size + (end != NULL));
    return taken;
}

static struct lp_slice host_of(struct lp_slice authority)
{
    return take_until(&authority, lp_slice_starts(authority, "[") ? ']' : ':');
}

static struct lp_slice path_of(struct lp_slice target)
{
    return take_until(&target, '?');
}

static bool same_domain(struct lp_slice a, struct lp_slice b)
{
    return a.size == b.size && strncasecmp(a.data, b.data, a.size) == 0;
}

/* Section 5.1.3. An address starts with a bracket or ends with a digit, as no name does. */
static bool domain_matches(struct lp_slice host, struct lp_slice domain)
{
    if (host.size <= domain.size)
        return same_domain(host, domain);
    size_t start = host.size - domain.size;
    return host.data[start - 1] == '.' && same_domain(lp_slice_after(host, start), domain) &&
           *host.data != '[' && !lp_is_digit(host.data[host.size - 1]);
}

/* Section 5.1.4. */
static bool path_matches(struct lp_slice path, struct lp_slice prefix)
{
    return path.size >= prefix.size && memcmp(path.data, prefix.data, prefix.size) == 0 &&
           (path.size == prefix.size || prefix.data[prefix.size - 1] == '/' ||
            path.data[prefix.size] == '/');
}

static struct lp_slice default_path(struct lp_slice path)
{
    const char *last = memrchr(path.data, '/', path.size);
    return last && last > path.data ? (struct lp_slice){path.data, (size_t)(last - path.data)}
                                    : lp_slice_of("/");
}

/* Dates, by section 5.1.1. */

static bool is_delimiter(char c)
{
    return c == '\t' || (c >= ' ' && c <= '/') || (c >= ';' && c <= '@') ||
           (c >= '[' && c <= '`') || (c >= '{' && c <= '~');
}

static bool take_digits(struct lp_slice *text, size_t least, size_t most, int *out)
{
    size_t count = 0;
    int value = 0;
    while (count < text->size && count <= most && lp_is_digit(text->data[count]))
        value = 10 * value + (text->data[count++] - '0');
    if (count < least || count > most)
        return false;
    *text = lp_slice_after(*text, count);
    *out = value;
    return true;
}

static bool read_time(struct lp_slice token, struct tm *date)
{
    int parts[3];
    for (size_t i = 0; i < LP_COUNT(parts); i++) {
        if (i > 0 && !lp_slice_starts(token, ":"))
            return false;
        token = lp_slice_after(token, i > 0);
        if (!take_digits(&token, 1, 2, &parts[i]))
            return false;
    }
    date->tm_hour = parts[0];
    date->tm_min = parts[1];
    date->tm_sec = parts[2];
    return true;
}

static bool read_month(struct lp_slice token, struct tm *date)
{
    static const char names[] = "janfebmaraprmayjunjulaugsepoctnovdec";
    for (size_t month = 0; token.size >= 3 && month < 12; month++)
        if (strncasecmp(token.data, names + 3 * month, 3) == 0)
            date->tm_mon = (int)month;
    return date->tm_mon >= 0;
}

static void read_date_token(struct lp_slice token, struct tm *date)
{
    if (date->tm_hour < 0 && read_time(token, date))
        return;
    if (date->tm_mday < 0 && take_digits(&token, 1, 2, &date->tm_mday))
        return;
    if (date->tm_mon < 0 && read_month(token, date))
        return;
    if (date->tm_year < 0)
        take_digits(&token, 2, 4, &date->tm_year);
}

static bool read_date(struct lp_slice text, int64_t *out_ms)
{
    struct tm date = {.tm_hour = -1, .tm_mday = -1, .tm_mon = -1, .tm_year = -1};
    for (size_t at = 0; at < text.size; at++) {
        size_t start = at;
        while (at < text.size && !is_delimiter(text.data[at]))
            at++;
        read_date_token((struct lp_slice){text.data + start, at - start}, &date);
    }
    if (date.tm_year >= 0 && date.tm_year < 100)
        date.tm_year += date.tm_year < 70 ? 2000 : 1900;
    if (date.tm_year < 1601 || date.tm_mon < 0 || date.tm_hour < 0 || date.tm_hour > 23 ||
        date.tm_min > 59 || date.tm_sec > 59)
        return false;
    date.tm_year -= 1900;
    int day = date.tm_mday;
    int64_t seconds = timegm(&date);
    if (date.tm_mday != day) /* The month has no such day. */
        return false;
    *out_ms = seconds * 1000;
    return true;
}

static bool read_max_age(struct lp_slice text, int64_t now_ms, int64_t *out_ms)
{
    bool is_negative = lp_slice_starts(text, "-");
    int64_t seconds = 0;
    for (size_t i = is_negative; i < text.size; i++) {
        if (!lp_is_digit(text.data[i]))
            return false;
        seconds = LP_MIN(10 * seconds + (text.data[i] - '0'), INT32_MAX);
    }
    if (text.size == is_negative)
        return false;
    *out_ms = is_negative || seconds == 0 ? INT64_MIN : now_ms + 1000 * seconds;
    return true;
}

/* Section 5.2. Leaves `domain` and `path` empty where the header gives none. */
static void read_attributes(struct lp_slice rest, int64_t now_ms, struct cookie *cookie)
{
    bool has_max_age = false;
    while (rest.size > 0) {
        struct lp_slice value = take_until(&rest, ';');
        struct lp_slice name = lp_slice_trim(take_until(&value, '='));
        value = lp_slice_trim(value);
        if (lp_slice_is_like(name, "Path"))
            cookie->path = lp_slice_starts(value, "/") ? value : lp_slice_of("");
        else if (lp_slice_is_like(name, "Domain") && value.size > 0)
            cookie->domain = lp_slice_after(value, *value.data == '.');
        else if (lp_slice_is_like(name, "Secure"))
            cookie->secure_only = true;
        else if (lp_slice_is_like(name, "Max-Age"))
            has_max_age |= read_max_age(value, now_ms, &cookie->expires_ms);
        else if (lp_slice_is_like(name, "Expires") && !has_max_age)
            read_date(value, &cookie->expires_ms);
    }
}

static bool has_control(struct lp_slice text)
{
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] < ' ' && text.data[i] != '\t')
            return true;
    return false;
}

/* Sections 5.2 and 5.3; false for a header that is to be ignored. */
static bool read_cookie(struct lp_slice header, const struct lp_cookie_request *request,
                        struct cookie *cookie)
{
    struct lp_slice pair = take_until(&header, ';');
    if (!memchr(pair.data, '=', pair.size) || has_control(pair))
        return false;
    *cookie = (struct cookie){.name = lp_slice_trim(take_until(&pair, '=')),
                              .domain = lp_slice_of(""),
                              .path = lp_slice_of(""),
                              .expires_ms = INT64_MAX};
    cookie->value = lp_slice_trim(pair);
    read_attributes(header, request->now_ms, cookie);

    struct lp_slice host = host_of(request->authority);
    cookie->host_only = !memchr(cookie->domain.data, '.', cookie->domain.size);
    if (cookie->host_only ? cookie->domain.size > 0 && !same_domain(host, cookie->domain)
                          : !domain_matches(host, cookie->domain))
        return false;
    if (cookie->host_only)
        cookie->domain = host;
    if (cookie->path.size == 0)
        cookie->path = default_path(path_of(request->path));
    return cookie->name.size > 0 && stored_size(cookie) <= COOKIE_BYTES_MAX;
}

/* Removes the cookies that have expired, and the oldest if the jar is full. Gives a new serial. */
static uint32_t make_room(struct lp_buffer *jar, int64_t now_ms)
{
    size_t count = 0;
    size_t oldest_offset = 0;
    uint32_t oldest = UINT32_MAX;
    uint32_t newest = 0;
    for (size_t offset = 0; offset < jar->size;) {
        const struct cookie cookie = cookie_at(jar, offset);
        if (cookie.expires_ms <= now_ms) {
            remove_at(jar, offset);
            continue;
        }
        if (cookie.serial < oldest) {
            oldest = cookie.serial;
            oldest_offset = offset;
        }
        newest = LP_MAX(newest, cookie.serial);
        count++;
        offset += stored_size(&cookie);
    }
    if (count == COOKIES_MAX)
        remove_at(jar, oldest_offset);
    return newest + 1;
}

void lp_cookies_set(struct lp_buffer *jar, const struct lp_cookie_request *request,
                    struct lp_slice header)
{
    struct cookie cookie;
    if (!read_cookie(header, request, &cookie))
        return;
    bool lasts = cookie.expires_ms > request->now_ms;
    for (size_t offset = 0; offset < jar->size;) {
        const struct cookie old = cookie_at(jar, offset);
        if (lp_slice_equal(old.name, cookie.name) && same_domain(old.domain, cookie.domain) &&
            lp_slice_equal(old.path, cookie.path)) {
            cookie.serial = old.serial;
            remove_at(jar, offset);
            if (lasts)
                insert(jar, offset, &cookie);
            return;
        }
        offset += stored_size(&old);
    }
    if (!lasts)
        return;
    cookie.serial = make_room(jar, request->now_ms);
    size_t offset = 0;
    while (offset < jar->size) {
        const struct cookie other = cookie_at(jar, offset);
        if (other.path.size < cookie.path.size)
            break;
        offset += stored_size(&other);
    }
    insert(jar, offset, &cookie);
}

/* Section 5.4. */
void lp_cookies_get(const struct lp_buffer *jar, const struct lp_cookie_request *request,
                    struct lp_buffer *header)
{
    struct lp_slice host = host_of(request->authority);
    struct lp_slice path = path_of(request->path);
    for (size_t offset = 0; offset < jar->size;) {
        const struct cookie cookie = cookie_at(jar, offset);
        offset += stored_size(&cookie);
        if (cookie.expires_ms <= request->now_ms || (cookie.secure_only && !request->is_secure) ||
            !(cookie.host_only ? same_domain : domain_matches)(host, cookie.domain) ||
            !path_matches(path, cookie.path))
            continue;
        if (header->size > 0)
            lp_buffer_add_text(header, "; ");
        lp_buffer_add(header, cookie.name);
        lp_buffer_add_byte(header, '=');
        lp_buffer_add(header, cookie.value);
    }
}
