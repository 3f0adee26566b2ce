#include "workloads/http/requests/users.h"

#include <sys/random.h>
#include <time.h>

#include "workloads/http/pool.h"
#include "workloads/http/protocols/parser.h"
#include "workloads/http/requests/cookies.h"
#include "workloads/http/requests/decompress.h"
#include "workloads/http/requests/excerpt.h"
#include "workloads/http/target.h"

enum {
    CHECKED_BYTES_MAX = 64 << 20,
    SAMPLES_MAX = 32,
    DESTINATIONS_MAX = 16
};

/* What is kept of a reply while it arrives. Most users are not in the middle of one, so they borrow
 * these from a list. */
struct reply {
    struct reply *next;
    struct lp_buffer headers, body;
};

struct user {
    struct lp_http_exchange exchange;
    struct lp_http_users *users;
    const struct lp_http_call *call;
    struct reply *reply;
    uint32_t redirects;
    uint32_t jar_version; /* Of the shared cookies that it started from. */
    bool is_secure, has_left_origin;
    struct lp_template_values values;
    struct lp_http_request message;
    struct lp_buffer text, jar;
};

/* An origin that a redirect has named. */
struct destination {
    char *authority;
    bool is_secure;
    uint32_t origin;
    const char *refusal; /* NULL if it can be followed. */
};

struct sample_key {
    const char *name;
    int failure;
};

struct lp_http_users {
    const struct lp_http_scenario *scenario;
    const struct lp_http_keys *keys;
    struct lp_flow *flow;
    struct lp_pool *pool;
    lp_http_call_ended *ended;

    struct user *items;
    uint32_t count;
    const char **rows;       /* The users', one after another, */
    struct lp_buffer *saved; /* and so are these. */
    struct lp_http_shared shared;
    uint32_t jar_version;
    struct lp_random uuid_halves[2];

    struct lp_http_scratch scratch;
    struct lp_buffer spare;
    struct lp_http_checker checker;
    struct lp_http_decompressor *decompressor;
    struct reply *free_replies;
    struct destination destinations[DESTINATIONS_MAX];
    size_t destination_count;

    struct lp_failure_sample samples[SAMPLES_MAX];
    struct sample_key sample_keys[SAMPLES_MAX];
    size_t sample_count;
};

static struct user *user_of(struct lp_http_exchange *exchange)
{
    return LP_CONTAINER(exchange, struct user, exchange);
}

static void copy_buffer(struct lp_buffer *to, const struct lp_buffer *from)
{
    to->size = 0;
    if (from->size > 0)
        lp_buffer_add(to, lp_buffer_slice(from));
}

static void swap_buffers(struct lp_buffer *a, struct lp_buffer *b)
{
    const struct lp_buffer kept = *a;
    *a = *b;
    *b = kept;
}

/* Requests. */

static struct lp_cookie_request cookie_request(const struct user *user, struct lp_slice authority,
                                               struct lp_slice path)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return (struct lp_cookie_request){authority, path, user->is_secure,
                                      now.tv_sec * 1000 + now.tv_nsec / 1000000};
}

static void add_cookies(const struct user *user, struct lp_http_parts *parts)
{
    struct lp_buffer *header = &user->users->scratch.cookies;
    if (parts->cookies.data != header->data) {
        header->size = 0;
        lp_buffer_add(header, parts->cookies);
    }
    const struct lp_cookie_request request = cookie_request(user, parts->authority, parts->path);
    lp_cookies_get(&user->jar, &request, header);
    parts->cookies = lp_buffer_slice(header);
}

bool lp_http_users_start(struct lp_http_users *users, uint32_t slot, uint32_t uses,
                         uint32_t data_files)
{
    struct user *user = &users->items[slot];
    const struct lp_http_scenario *scenario = users->scenario;
    for (; data_files; data_files &= data_files - 1) {
        int index = __builtin_ctz(data_files);
        user->values.rows[index] = lp_data_draw(scenario->data[index], &users->flow->random);
        if (!user->values.rows[index])
            return false;
    }
    if (uses & LP_TEMPLATE_USES(SESSION))
        user->values.session = lp_http_inputs_number(scenario->inputs);
    if (users->keys->cookies && (users->keys->session || user->jar_version != users->jar_version)) {
        copy_buffer(&user->jar, &users->shared.jar);
        user->jar_version = users->jar_version;
    }
    return true;
}

static void draw_values(struct lp_http_users *users, struct user *user)
{
    if (user->call->uses & LP_TEMPLATE_USES(NUMBER))
        user->values.number = lp_http_inputs_number(users->scenario->inputs);
    if (user->call->uses & LP_TEMPLATE_USES(UUID))
        for (size_t i = 0; i < LP_COUNT(users->uuid_halves); i++)
            user->values.uuid[i] = lp_random_next(&users->uuid_halves[i]);
}

/* A server may compress unasked, but for that chance a body is not kept only to be measured. */
static bool inflates(const struct lp_http_call *call)
{
    return call->checks.reads_body || (call->accepts_encodings && call->checks.min_bytes > 0);
}

static bool has_checks(const struct lp_http_call *call)
{
    return call->checks.count > 0 || call->checks.has_statuses || call->checks.grpc_statuses ||
           call->checks.min_bytes > 0;
}

/* The start of any reply that may fail is wanted, for its excerpt. */
static void send_exchange(struct user *user)
{
    user->exchange.wants_body = has_checks(user->call);
    user->exchange.wants_failed_body = true;
    lp_pool_send(user->users->pool, &user->exchange);
}

void lp_http_users_send(struct lp_http_users *users, struct lp_request *request,
                        const struct lp_http_call *call)
{
    struct user *user = &users->items[request->slot];
    struct lp_http_exchange *exchange = &user->exchange;
    user->call = call;
    user->redirects = 0;
    user->is_secure = call->is_secure;
    user->has_left_origin = false;
    exchange->request = request;
    exchange->message = &call->request;
    exchange->header_initials =
        call->checks.header_initials | (users->keys->cookies ? LP_HTTP_INITIAL('S') : 0) |
        (users->keys->redirects ? LP_HTTP_INITIAL('L') : 0) |
        (call->accepts_encodings || inflates(call) ? LP_HTTP_INITIAL('C') : 0);
    draw_values(users, user);
    if (!call->is_fixed || user->jar.size > 0) {
        struct lp_http_parts parts = lp_http_call_parts(call, &user->values, &users->scratch);
        if (user->jar.size > 0)
            add_cookies(user, &parts);
        user->message = call->request;
        lp_http_message_write(&parts, &user->text, &user->message);
        exchange->message = &user->message;
    }
    send_exchange(user);
}

/* Replies as they arrive. */

static struct reply *hold_reply(struct user *user)
{
    struct lp_http_users *users = user->users;
    if (!user->reply) {
        user->reply = users->free_replies ? users->free_replies : lp_alloc(sizeof *user->reply);
        users->free_replies = user->reply->next;
        user->reply->headers.size = user->reply->body.size = 0;
    }
    return user->reply;
}

static void release_reply(struct user *user)
{
    if (!user->reply)
        return;
    user->reply->next = user->users->free_replies;
    user->users->free_replies = LP_TAKE(user->reply);
}

void lp_http_users_cancel(struct lp_http_users *users, uint32_t slot)
{
    release_reply(&users->items[slot]);
}

static void on_header(struct lp_http_exchange *exchange, struct lp_slice name,
                      struct lp_slice value)
{
    struct user *user = user_of(exchange);
    if (user->users->keys->cookies && lp_slice_is_like(name, "Set-Cookie")) {
        const struct lp_cookie_request request =
            cookie_request(user, exchange->message->authority, exchange->message->path);
        lp_cookies_set(&user->jar, &request, value);
    }
    bool is_wanted =
        (name.size > 0 && (user->call->checks.header_initials & LP_HTTP_INITIAL(*name.data))) ||
        lp_slice_is_like(name, "Location") || lp_slice_is_like(name, "Content-Encoding");
    if (!is_wanted)
        return;
    struct lp_buffer *headers = &hold_reply(user)->headers;
    lp_buffer_add(headers, name);
    lp_buffer_add_byte(headers, ':');
    lp_buffer_add(headers, value);
    lp_buffer_add_byte(headers, '\n');
}

static void on_body(struct lp_http_exchange *exchange, struct lp_slice piece)
{
    struct user *user = user_of(exchange);
    struct lp_buffer *body = &hold_reply(user)->body;
    size_t limit = inflates(user->call) ? CHECKED_BYTES_MAX + 1 : LP_HTTP_EXCERPT_SOURCE_BYTES;
    lp_buffer_add(body, (struct lp_slice){piece.data, LP_MIN(piece.size, limit - body->size)});
    if (body->size == limit)
        exchange->wants_body = exchange->wants_failed_body = false;
}

/* Redirects. */

static bool find_header(const struct user *user, const char *name, struct lp_slice *out)
{
    struct lp_slice headers =
        user->reply ? lp_buffer_slice(&user->reply->headers) : lp_slice_of("");
    return lp_http_reply_header(&headers, name, out);
}

static void look_up(const struct lp_http_users *users, struct destination *destination)
{
    LP_AUTO(lp_freep)
    char *text =
        lp_format("http%s://%s/", destination->is_secure ? "s" : "", destination->authority);
    LP_AUTO(lp_url_done) struct lp_url url = {0};
    struct lp_error err;
    int rc = lp_url_parse(text, &url, &err);
    if (rc < 0) {
        destination->refusal = "its Location is not a valid URL";
        return;
    }
    rc = lp_http_target_find_origin(users->flow->shared, &url, &destination->origin);
    if (rc == -ENOSPC)
        destination->refusal = "redirects lead to too many other origins";
    else if (rc < 0)
        destination->refusal =
            "it leads to a host that is unknown, or that this agent may not load";
}

/* Only the first redirect to an origin allocates, or waits for its name to be resolved. */
static const char *find_origin(struct lp_http_users *users, struct lp_slice authority,
                               bool is_secure, uint32_t *origin)
{
    if (memchr(authority.data, '\0', authority.size))
        return "its Location is not a valid URL";
    struct destination *destination = users->destinations;
    const struct destination *end = destination + users->destination_count;
    while (destination < end &&
           (destination->is_secure != is_secure || !lp_slice_is(authority, destination->authority)))
        destination++;
    if (destination == users->destinations + DESTINATIONS_MAX)
        return "redirects lead to too many other origins";
    if (destination == end) {
        users->destination_count++;
        destination->authority = lp_strndup(authority.data, authority.size);
        destination->is_secure = is_secure;
        look_up(users, destination);
    }
    *origin = destination->origin;
    return destination->refusal;
}

/* Sends the next request, or says why it cannot. */
static const char *follow_redirect(struct user *user, struct lp_slice location)
{
    struct lp_http_users *users = user->users;
    const struct lp_http_request *previous = user->exchange.message;
    if (user->redirects++ == users->keys->redirects)
        return "there are more redirects than `redirects` allows";
    const struct lp_http_reference to = lp_http_reference_split(location);
    bool is_secure = to.scheme.size > 0 ? lp_slice_is_like(to.scheme, "https") : user->is_secure;
    if (to.scheme.size > 0 && !is_secure && !lp_slice_is_like(to.scheme, "http"))
        return "its Location is neither http nor https";

    struct lp_http_request next = *previous;
    struct lp_http_parts parts = {.authority =
                                      to.authority.size > 0 ? to.authority : previous->authority};
    if (is_secure != user->is_secure || !lp_slice_equal(parts.authority, previous->authority)) {
        const char *refusal = find_origin(users, parts.authority, is_secure, &next.origin);
        if (refusal)
            return refusal;
    }
    user->is_secure = is_secure;
    user->has_left_origin |= next.origin != previous->origin;
    lp_http_reference_resolve(&to, previous->path, &users->scratch.path);
    parts.path = lp_buffer_slice(&users->scratch.path);
    lp_http_redirect_parts(previous, user->exchange.status, !user->has_left_origin,
                           &users->scratch.headers, &parts);
    parts.cookies = user->has_left_origin ? lp_slice_of("")
                                          : lp_template_fill(&user->call->cookies, &user->values,
                                                             &users->scratch.cookies);
    add_cookies(user, &parts);
    next.shape = LP_HTTP_NO_SHAPE;
    next.varies = LP_HTTP_PATH_VARIES | LP_HTTP_HEADERS_VARY | LP_HTTP_BODY_VARIES;
    next.is_idempotent |= lp_slice_is(parts.method, "GET");
    lp_http_message_write(&parts, &users->spare, &next);
    swap_buffers(&user->text, &users->spare);
    user->message = next;
    user->exchange.message = &user->message;
    release_reply(user);
    send_exchange(user);
    return NULL;
}

/* Outcomes. */

/* Replaces a compressed body with what it stands for, or says why it cannot. */
static const char *decode_body(struct user *user)
{
    struct lp_slice encoding;
    if (!user->reply || user->reply->body.size == 0 ||
        !find_header(user, "Content-Encoding", &encoding) || encoding.size == 0 ||
        lp_slice_is_like(encoding, "identity"))
        return NULL;
    struct lp_http_users *users = user->users;
    struct lp_buffer *body = &user->reply->body;
    const char *fault = lp_http_decompress(&users->decompressor, encoding, lp_buffer_slice(body),
                                           CHECKED_BYTES_MAX, &users->scratch.body);
    swap_buffers(body, &users->scratch.body);
    return fault;
}

static const char *check_reply(struct user *user, int grpc_status)
{
    const struct lp_http_call *call = user->call;
    struct reply *held = hold_reply(user);
    const char *fault = inflates(call) ? decode_body(user) : NULL;
    if (fault)
        return fault;
    if (call->checks.reads_body && held->body.size > CHECKED_BYTES_MAX)
        return "the body is larger than the 64MiB that can be checked";
    const struct lp_http_reply reply = {
        .status = user->exchange.status,
        .grpc_status = (uint8_t)grpc_status,
        .body_bytes = LP_MAX(user->exchange.body_bytes, held->body.size),
        .headers = lp_buffer_slice(&held->headers),
        .body = lp_buffer_terminate(&held->body),
    };
    struct lp_template_values *values = &user->values;
    return lp_http_checks_apply(&call->checks, &reply, values, &user->users->checker,
                                call->entry->is_setup ? values->shared : values->saved);
}

static char *make_excerpt(const struct user *user)
{
    const struct lp_http_scenario *scenario = user->users->scenario;
    LP_AUTO(lp_freep) struct lp_slice *secrets = NULL;
    size_t count = 0;
    for (size_t i = 0; i < scenario->saved_count; i++)
        *LP_APPEND(secrets, count) = lp_buffer_slice(
            i < scenario->shared_count ? &user->values.shared[i] : &user->values.saved[i]);
    for (uint32_t i = 0; i < scenario->data_count; i++)
        for (uint32_t c = 0; user->values.rows[i] && c < scenario->data[i]->column_count; c++)
            *LP_APPEND(secrets, count) = lp_data_field(user->values.rows[i], c);
    struct lp_slice body = user->reply ? lp_buffer_slice(&user->reply->body) : lp_slice_of("");
    return lp_http_excerpt(user->exchange.message, user->exchange.status, body, secrets, count);
}

/* Half of the room is kept for causes that have no sample yet. */
static bool wants_sample(const struct lp_http_users *users, const char *name, int failure)
{
    for (size_t i = 0; i < users->sample_count; i++)
        if (users->sample_keys[i].failure == failure &&
            (users->sample_keys[i].name == name || users->sample_count >= SAMPLES_MAX / 2))
            return false;
    return users->sample_count < SAMPLES_MAX;
}

static void keep_sample(struct user *user, int failure, const char *detail)
{
    struct lp_http_users *users = user->users;
    const char *name = user->call->name;
    if (!user->exchange.request->measured || !wants_sample(users, name, failure))
        return;
    if (failure != LP_FAILURE_UNEXPECTED || !inflates(user->call))
        decode_body(user);
    users->sample_keys[users->sample_count] = (struct sample_key){name, failure};
    users->samples[users->sample_count++] = (struct lp_failure_sample){
        lp_failure_name(failure), lp_strdup(name), lp_strdup(detail), make_excerpt(user)};
}

static void on_ended(struct lp_http_exchange *exchange, int failure, uint64_t now_ns)
{
    struct user *user = user_of(exchange);
    struct lp_http_users *users = user->users;
    if (failure >= LP_FAILURE_GRPC && exchange->status > 0) {
        lp_flow_count_status(users->flow, exchange->request, exchange->status);
        const int status = failure - LP_FAILURE_GRPC;
        const char *detail = NULL;
        if (user->call->checks.grpc_statuses >> status & 1)
            failure = (detail = check_reply(user, status)) ? LP_FAILURE_UNEXPECTED : 0;
        if (failure)
            keep_sample(user, failure, detail);
    } else if (failure == 0) {
        const struct lp_http_checks *checks = &user->call->checks;
        const char *detail = NULL;
        struct lp_slice location;
        lp_flow_count_status(users->flow, exchange->request, exchange->status);
        if (lp_http_status_redirects(exchange->status) && users->keys->redirects > 0 &&
            !lp_http_checks_list(checks, exchange->status) &&
            find_header(user, "Location", &location)) {
            if (!(detail = follow_redirect(user, location)))
                return;
            failure = LP_FAILURE_REDIRECT;
        } else if (exchange->status >= 400 && !checks->has_statuses) {
            failure = LP_FAILURE_HTTP + exchange->status;
        } else if (has_checks(user->call) && (detail = check_reply(user, 0))) {
            failure = LP_FAILURE_UNEXPECTED;
        }
        if (failure)
            keep_sample(user, failure, detail);
    }
    release_reply(user);
    users->ended(users->flow, exchange, failure, now_ns);
}

/* The users as a whole. */

struct lp_http_users *lp_http_users_new(const struct lp_http_scenario *scenario,
                                        struct lp_flow *flow, struct lp_pool *pool,
                                        lp_http_call_ended *ended)
{
    static const struct lp_http_reply_events events = {
        .header = on_header, .body = on_body, .ended = on_ended};
    struct lp_http_users *users = lp_alloc(sizeof *users);
    *users = (struct lp_http_users){
        .scenario = scenario,
        .keys = lp_http_keys(scenario->job),
        .flow = flow,
        .pool = pool,
        .ended = ended,
        .items = lp_alloc_array(flow->slot_count, sizeof *users->items),
        .count = flow->slot_count,
        .rows = lp_alloc_array(flow->slot_count, scenario->data_count * sizeof *users->rows),
        .saved = lp_alloc_array(flow->slot_count, scenario->saved_count * sizeof *users->saved),
        .shared.values = lp_alloc_array(scenario->shared_count, sizeof *users->shared.values),
    };
    /* Not from the plan's seed: a second run must not repeat the first one's keys. */
    if (getentropy(users->uuid_halves, sizeof users->uuid_halves) < 0)
        abort();
    for (size_t slot = 0; slot < users->count; slot++)
        users->items[slot] = (struct user){
            .exchange = {.events = &events},
            .users = users,
            .values = {.rows = users->rows + slot * scenario->data_count,
                       .saved = users->saved + slot * scenario->saved_count,
                       .shared = users->shared.values,
                       .random = &flow->random},
        };
    return users;
}

void lp_http_shared_done(struct lp_http_shared *shared, const struct lp_http_scenario *scenario)
{
    for (size_t i = 0; i < scenario->shared_count; i++)
        lp_buffer_done(&shared->values[i]);
    free(shared->values);
    lp_buffer_done(&shared->jar);
}

void lp_http_users_free(struct lp_http_users *users)
{
    for (size_t slot = 0; slot < users->count; slot++) {
        release_reply(&users->items[slot]);
        lp_buffer_done(&users->items[slot].text);
        lp_buffer_done(&users->items[slot].jar);
    }
    while (users->free_replies) {
        LP_AUTO(lp_freep) struct reply *reply = users->free_replies;
        users->free_replies = reply->next;
        lp_buffer_done(&reply->headers);
        lp_buffer_done(&reply->body);
    }
    for (size_t i = 0; i < users->count * users->scenario->saved_count; i++)
        lp_buffer_done(&users->saved[i]);
    for (size_t i = 0; i < users->destination_count; i++)
        free(users->destinations[i].authority);
    for (size_t i = 0; i < users->sample_count; i++) {
        free(users->samples[i].cause);
        free(users->samples[i].request);
        free(users->samples[i].detail);
        free(users->samples[i].reply);
    }
    lp_http_decompressor_free(users->decompressor);
    lp_http_checker_done(&users->checker);
    lp_http_scratch_done(&users->scratch);
    lp_buffer_done(&users->spare);
    lp_http_shared_done(&users->shared, users->scenario);
    free(users->saved);
    free(users->rows);
    free(users->items);
    free(users);
}

void lp_http_users_share(struct lp_http_users *users, const struct lp_http_shared *shared)
{
    for (size_t i = 0; i < users->scenario->shared_count; i++)
        copy_buffer(&users->shared.values[i], &shared->values[i]);
    copy_buffer(&users->shared.jar, &shared->jar);
    users->jar_version++;
}

void lp_http_users_take_saved(const struct lp_http_users *users, struct lp_http_shared *out)
{
    for (size_t i = 0; i < users->scenario->shared_count; i++)
        copy_buffer(&out->values[i], &users->shared.values[i]);
    copy_buffer(&out->jar, &users->items->jar);
}

const struct lp_failure_sample *lp_http_users_failures(const struct lp_http_users *users,
                                                       size_t *count)
{
    *count = users->sample_count;
    return users->samples;
}
