#include "fleet/agent/transport.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/units.h"
#include "fleet/agent/outbox.h"
#include "fleet/seal.h"

#define IDLE_FACTOR 3
#define QUIET_BEATS_MAX 3
#define RETRY_NS (100 * LP_MS)

struct lp_agent_transport {
    const struct lp_agent *agent;
    const struct lp_invitation *invitation;
    struct lp_redis *redis; /* The worker's. */
    char *token;            /* Tells this process from another of the same name. */
    struct lp_key_pair pair;
    pthread_t thread;
    int worker_fd, main_fd; /* Each wakes that thread. */

    pthread_mutex_t lock; /* For all that follows. */
    enum lp_agent_transport_state state;
    struct lp_error error;
    struct lp_outbox outbox;
    char **commands;
    size_t command_count;
    bool listening; /* The main thread waits for a command, so it sends nothing. */
    bool idle, closing;
    bool has_index;
    uint32_t index;
    struct lp_seal_key key; /* The run's, which comes with the index. */
    bool has_key;
    /* A large plan is fetched a part at a time, and its command waits until all have come. */
    struct lp_buffer sealed_plan;
    uint64_t parts_fetched, part_count;
    struct lp_offset offset;
};

/* Private to the worker thread, which holds the lock except while it waits. */
struct worker {
    struct lp_agent_transport *transport;
    uint64_t sent;         /* The number of the last item that Redis is thought to hold. */
    uint64_t last_command; /* Commands are numbered, and may come twice. */
    char *cursor;          /* In the stream of commands; NULL for its start. */
    char *lease;           /* "EPOCH:COUNT", as last seen. */
    uint64_t alive_ns;     /* When it last changed. */
    uint64_t beat_due_ns;
    uint64_t halt_due_ns; /* LP_NEVER unless a halt is still to take effect. */
    bool failing;
    struct lp_error failure;
};

/* Waits until the eventfd is written to, a signal comes, or the time is up. */
static void sleep_on(int fd, uint64_t wait_ns)
{
    const struct timespec timeout = lp_timespec(wait_ns);
    if (ppoll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, &timeout, NULL) > 0)
        eventfd_read(fd, &(eventfd_t){0});
}

/* Takes the message, and gives it as a new string that says who it is from. */
static char *sign(const struct lp_agent_transport *transport, json_t *message)
{
    lp_json_put(message, "agent", lp_json_string(transport->agent->name));
    lp_json_put(message, "token", lp_json_string(transport->token));
    return lp_message_text(message);
}

static bool is_over(const struct lp_agent_transport *transport)
{
    return transport->state >= LP_TRANSPORT_ENDED;
}

static void set_state(struct lp_agent_transport *transport, enum lp_agent_transport_state state)
{
    if (is_over(transport))
        return;
    transport->state = state;
    lp_interrupt_simulate(true);
    eventfd_write(transport->main_fd, 1);
}

/* Redis may have lost anything, in either direction. */
static void resend_all(struct worker *worker)
{
    worker->sent = 0;
    free(LP_TAKE(worker->cursor));
}

static void halt_if_due(struct worker *worker, uint64_t now_ns)
{
    if (worker->halt_due_ns == LP_NEVER ||
        (now_ns < worker->halt_due_ns && !worker->transport->listening))
        return;
    worker->halt_due_ns = LP_NEVER;
    set_state(worker->transport, LP_TRANSPORT_HALTED);
}

/* No message and no clock can put it off for more than a heartbeat. */
static void receive_halt(struct worker *worker, const struct lp_message *message)
{
    const struct lp_agent_transport *transport = worker->transport;
    const uint64_t now_ns = lp_now_ns();
    const uint64_t at_ns =
        lp_cursor_integer_or(lp_cursor_field(message->body, "at_ns"), INT64_MAX, 0);
    const int64_t wait_ns = (int64_t)(at_ns - transport->offset.ahead_ns - now_ns);
    worker->halt_due_ns =
        now_ns + LP_MIN((uint64_t)LP_MAX(wait_ns, 0), transport->invitation->beat_ns);
    halt_if_due(worker, now_ns);
}

static void receive_command(struct worker *worker, const struct lp_entry *entry)
{
    struct lp_agent_transport *transport = worker->transport;
    LP_AUTO(lp_message_done) struct lp_message message = {0};
    int rc = lp_message_parse(&message, entry->data, entry->size);
    uint64_t number = rc == 0 ? lp_message_integer(&message, "number", INT64_MAX) : 0;
    if (number == 0 || message.type < LP_MESSAGE_PLAN || message.type > LP_MESSAGE_END) {
        lp_agent_log(transport->agent, "run %s: ignored an invalid command",
                     transport->invitation->run);
        return;
    }
    if (number <= worker->last_command)
        return;
    worker->last_command = number;
    halt_if_due(worker, LP_NEVER);
    if (message.type == LP_MESSAGE_HALT) {
        receive_halt(worker, &message);
        return;
    }
    if (message.type == LP_MESSAGE_END) {
        set_state(transport, LP_TRANSPORT_ENDED);
        return;
    }
    /* A halt lasts for one step: the run may go on after one that it stopped early. */
    if (message.type != LP_MESSAGE_GO && transport->state == LP_TRANSPORT_HALTED) {
        transport->state = LP_TRANSPORT_UP;
        lp_interrupt_simulate(false);
    }
    if (message.type == LP_MESSAGE_PLAN) {
        transport->part_count =
            lp_cursor_integer_or(lp_cursor_field(message.body, "parts"), UINT32_MAX, 0);
        transport->parts_fetched = transport->sealed_plan.size = 0;
    }
    *LP_APPEND(transport->commands, transport->command_count) =
        lp_strndup(entry->data, entry->size);
    transport->listening = false;
    eventfd_write(transport->main_fd, 1);
}

static void receive_lease(struct worker *worker, const char *lease)
{
    if (!lease || (worker->lease && strcmp(lease, worker->lease) == 0))
        return;
    /* A new epoch: the coordinator has had to put its keys back. */
    if (worker->lease && strtoull(lease, NULL, 10) != strtoull(worker->lease, NULL, 10))
        resend_all(worker);
    free(worker->lease);
    worker->lease = lp_strdup(lease);
    worker->alive_ns = lp_now_ns();
}

/* Indexes are written before the lease, so a missing index means nothing until the lease is there.
 */
static void receive_index(struct lp_agent_transport *transport, const char *index,
                          const char *lease)
{
    if (index) {
        LP_AUTO(lp_freep) char *words = lp_strdup(index);
        char *rest = words;
        transport->index = (uint32_t)strtoul(strsep(&rest, " "), NULL, 10);
        const char *theirs = strsep(&rest, " ");
        transport->has_key =
            rest && lp_seal_unwrap_key(&transport->pair, theirs, rest, &transport->key);
        transport->has_index = true;
        transport->listening = false;
        eventfd_write(transport->main_fd, 1);
    } else if (lease) {
        set_state(transport, LP_TRANSPORT_NOT_NEEDED);
    }
}

static void queue_events(struct worker *worker, uint64_t now_ns)
{
    const struct lp_agent_transport *transport = worker->transport;
    const char *run = transport->invitation->run;
    for (size_t i = 0; i < transport->outbox.count; i++) {
        const struct lp_outbox_item *item = &transport->outbox.items[i];
        if (item->number > worker->sent)
            lp_redis_queue(transport->redis,
                           item->packed.size ? "XADD " LP_KEY_EVENTS " NOMKSTREAM * m %s p %b"
                                             : "XADD " LP_KEY_EVENTS " NOMKSTREAM * m %s",
                           run, item->text, item->packed.data, item->packed.size);
    }
    if (now_ns < worker->beat_due_ns)
        return;
    uint64_t beat_ns = transport->invitation->beat_ns;
    worker->beat_due_ns += ((now_ns - worker->beat_due_ns) / beat_ns + 1) * beat_ns;
    if (transport->redis->queued == 0) {
        /* An agent of a large fleet that has nothing to say skips a beat or two. */
        if (beat_ns >= LP_S)
            worker->beat_due_ns +=
                (LP_MIN(LP_MAX(transport->invitation->timeout_ns / 5 / beat_ns, 1),
                        QUIET_BEATS_MAX) -
                 1) *
                beat_ns;
        LP_AUTO(lp_freep) char *beat = sign(transport, lp_message_new(LP_MESSAGE_HEARTBEAT));
        lp_redis_queue(transport->redis, "XADD " LP_KEY_EVENTS " NOMKSTREAM * m %s", run, beat);
    }
}

static size_t queue_read_commands(const struct worker *worker, bool blocks, uint64_t now_ns)
{
    const struct lp_agent_transport *transport = worker->transport;
    const char *cursor = worker->cursor ? worker->cursor : "0";
    if (!blocks)
        return lp_redis_queue(transport->redis, "XREAD STREAMS " LP_KEY_COMMANDS " %s",
                              transport->invitation->run, cursor);
    int wait_ms = (int)((worker->beat_due_ns - now_ns) / LP_MS) + 1;
    return lp_redis_queue(transport->redis, "XREAD BLOCK %d STREAMS " LP_KEY_COMMANDS " %s",
                          wait_ms, transport->invitation->run, cursor);
}

static bool needs_index(const struct lp_agent_transport *transport)
{
    return !transport->has_index && transport->command_count > 0;
}

static bool needs_part(const struct lp_agent_transport *transport)
{
    return transport->has_index && transport->parts_fetched < transport->part_count;
}

/* Part N is the entry 0-N, from 1. */
static int receive_part(struct worker *worker, const redisReply *reply)
{
    struct lp_agent_transport *transport = worker->transport;
    LP_AUTO(lp_freep) char *id = lp_format("0-%" PRIu64, transport->parts_fetched + 1);
    struct lp_entry entry;
    if (!lp_redis_entry(reply, 0, &entry) || strcmp(entry.id, id) != 0)
        return lp_error_set(&worker->failure, -ENOENT, "Redis has lost the plan");
    lp_buffer_add(&transport->sealed_plan, (struct lp_slice){entry.data, entry.size});
    /* One that is too long is cut short, and so is refused as damaged. */
    transport->parts_fetched = transport->sealed_plan.size > LP_MESSAGE_BYTES_MAX
                                   ? transport->part_count
                                   : transport->parts_fetched + 1;
    if (!needs_part(transport))
        eventfd_write(transport->main_fd, 1);
    return 0;
}

static int exchange(struct worker *worker)
{
    struct lp_agent_transport *transport = worker->transport;
    struct lp_redis *redis = transport->redis;
    uint64_t now_ns = lp_now_ns();
    uint64_t newest = transport->outbox.last_number;
    bool reads_index = needs_index(transport);
    bool reads_part = needs_part(transport);
    queue_events(worker, now_ns);
    size_t commands = queue_read_commands(
        worker, transport->listening && !reads_index && !reads_part && !transport->closing, now_ns);
    size_t lease = lp_redis_queue(redis, "GET " LP_KEY_LEASE, transport->invitation->run);
    size_t index = reads_index ? lp_redis_queue(redis, "GET " LP_KEY_AGENT_INDEX,
                                                transport->invitation->run, transport->token)
                               : 0;
    size_t part = reads_part ? lp_redis_queue(redis, "XREAD COUNT 1 STREAMS " LP_KEY_PLAN " 0-%llu",
                                              transport->invitation->run,
                                              (unsigned long long)transport->parts_fetched)
                             : 0;

    LP_AUTO(lp_batch_done) struct lp_batch replies = {0};
    pthread_mutex_unlock(&transport->lock);
    int rc =
        lp_redis_call(redis, transport->invitation->beat_ns + transport->invitation->timeout_ns / 3,
                      &replies, &worker->failure);
    pthread_mutex_lock(&transport->lock);
    if (rc < 0)
        return rc;

    transport->offset = redis->offset;
    worker->sent = newest;
    struct lp_entry entry;
    for (size_t i = 0; lp_redis_entry(replies.items[commands], i, &entry); i++) {
        free(worker->cursor);
        worker->cursor = lp_strdup(entry.id);
        receive_command(worker, &entry);
    }
    const char *lease_text = lp_redis_text(replies.items[lease]);
    receive_lease(worker, lease_text);
    if (reads_index)
        receive_index(transport, lp_redis_text(replies.items[index]), lease_text);
    for (size_t i = 0; i < commands; i++)
        if (!lp_redis_text(replies.items[i]))
            return lp_error_set(&worker->failure, -ENOENT, "Redis has lost the run's keys");
    if (reads_part && !is_over(transport))
        return receive_part(worker, replies.items[part]);
    return reads_index && !lease_text
               ? lp_error_set(&worker->failure, -ENOENT, "the run has no lease")
               : 0;
}

static void check_timeout(struct worker *worker, int rc)
{
    struct lp_agent_transport *transport = worker->transport;
    uint64_t timeout_ns = transport->invitation->timeout_ns * (transport->idle ? IDLE_FACTOR : 1);
    if (is_over(transport) || (rc != -EACCES && lp_now_ns() - worker->alive_ns < timeout_ns))
        return;
    lp_error_write(&transport->error, 0, "gave up after %s with no sign of its coordinator%s%s",
                   lp_units_round((double)(lp_now_ns() - worker->alive_ns), LP_UNIT_DURATION).text,
                   rc < 0 ? ": " : "", rc < 0 ? worker->failure.text : "");
    set_state(transport, LP_TRANSPORT_ORPHANED);
}

static void sleep_unlocked(struct lp_agent_transport *transport, uint64_t wait_ns)
{
    pthread_mutex_unlock(&transport->lock);
    sleep_on(transport->worker_fd, wait_ns);
    pthread_mutex_lock(&transport->lock);
}

static bool has_unsent(const struct worker *worker)
{
    return worker->sent < worker->transport->outbox.last_number;
}

static void *run_worker(void *link_pointer)
{
    struct lp_agent_transport *transport = link_pointer;
    struct worker worker = {transport, .alive_ns = lp_now_ns(), .halt_due_ns = LP_NEVER};
    uint64_t jitter = strtoull(transport->token + strlen(transport->token) - 8, NULL, 16);
    worker.beat_due_ns = worker.alive_ns + jitter % transport->invitation->beat_ns;
    pthread_mutex_lock(&transport->lock);
    while (!is_over(transport) && (!transport->closing || has_unsent(&worker))) {
        bool is_last = transport->closing;
        halt_if_due(&worker, lp_now_ns());
        int rc = exchange(&worker);
        if (is_last)
            break;
        if (rc < 0 && !worker.failing && !is_over(transport))
            lp_agent_log(transport->agent, "run %s: %s; retrying", transport->invitation->run,
                         worker.failure.text);
        worker.failing = rc < 0;
        check_timeout(&worker, rc);
        const uint64_t now_ns = lp_now_ns();
        const uint64_t due_ns = LP_MIN(worker.beat_due_ns, worker.halt_due_ns);
        if (rc < 0) {
            resend_all(&worker);
            sleep_unlocked(transport, is_over(transport) ? 0 : RETRY_NS + jitter % RETRY_NS);
        } else if (!transport->listening && !needs_index(transport) && !needs_part(transport) &&
                   !has_unsent(&worker) && !is_over(transport) && !transport->closing &&
                   now_ns < due_ns) {
            sleep_unlocked(transport, due_ns - now_ns);
        }
    }
    pthread_mutex_unlock(&transport->lock);
    free(worker.cursor);
    free(worker.lease);
    return NULL;
}

static void transport_free(struct lp_agent_transport *transport)
{
    lp_outbox_clear(&transport->outbox);
    lp_free_texts(transport->commands, transport->command_count);
    lp_buffer_done(&transport->sealed_plan);
    free(transport->token);
    lp_key_pair_done(&transport->pair);
    lp_closep(&transport->worker_fd);
    lp_closep(&transport->main_fd);
    free(transport);
}

int lp_agent_transport_open(const struct lp_agent *agent, struct lp_redis *redis,
                            const struct lp_invitation *invitation, struct lp_agent_transport **out,
                            struct lp_error *err)
{
    struct lp_agent_transport *transport = lp_alloc(sizeof *transport);
    *transport = (struct lp_agent_transport){
        .agent = agent,
        .invitation = invitation,
        .redis = redis,
        .token = lp_redis_new_password(),
        .pair = lp_key_pair_new(),
        .worker_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .main_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    json_t *hello = lp_message_new(LP_MESSAGE_HELLO);
    lp_json_put(hello, "host", lp_json_string(agent->host));
    lp_json_put(hello, "key", lp_json_string(transport->pair.public_text));
    lp_outbox_add(&transport->outbox, sign(transport, hello), (struct lp_buffer){0}, false);
    int rc =
        transport->worker_fd < 0 || transport->main_fd < 0
            ? -EMFILE
            : lp_interrupt_start_thread(&transport->thread, "transport", run_worker, transport);
    if (rc < 0) {
        transport_free(transport);
        return lp_error_errno(err, -rc, "start a thread");
    }
    *out = transport;
    return 0;
}

enum lp_agent_transport_state lp_agent_transport_close(struct lp_agent_transport *transport,
                                                       struct lp_error *err)
{
    pthread_mutex_lock(&transport->lock);
    transport->closing = true;
    pthread_mutex_unlock(&transport->lock);
    eventfd_write(transport->worker_fd, 1);
    pthread_join(transport->thread, NULL);
    lp_interrupt_simulate(false);
    enum lp_agent_transport_state state = transport->state;
    if (state == LP_TRANSPORT_ORPHANED)
        *err = transport->error;
    transport_free(transport);
    return state;
}

void lp_agent_transport_send(struct lp_agent_transport *transport, enum lp_message_type type,
                             json_t *message)
{
    lp_agent_transport_send_packed(transport, type, message, (struct lp_buffer){0});
}

void lp_agent_transport_send_packed(struct lp_agent_transport *transport, enum lp_message_type type,
                                    json_t *message, struct lp_buffer packed)
{
    char *text = sign(transport, message);
    pthread_mutex_lock(&transport->lock);
    lp_outbox_add(&transport->outbox, text, packed, type == LP_MESSAGE_INTERVAL);
    pthread_mutex_unlock(&transport->lock);
    /* All agents end an interval at the same moment. A large fleet, which has the slowest
     * heartbeat, sends these events with each agent's next heartbeat, to spread Redis's load. */
    if ((type != LP_MESSAGE_INTERVAL && type != LP_MESSAGE_BEGAN) ||
        transport->invitation->beat_ns < LP_S)
        eventfd_write(transport->worker_fd, 1);
}

void lp_agent_transport_forget(struct lp_agent_transport *transport)
{
    pthread_mutex_lock(&transport->lock);
    lp_outbox_clear(&transport->outbox);
    pthread_mutex_unlock(&transport->lock);
}

void lp_agent_transport_set_idle(struct lp_agent_transport *transport, bool idle)
{
    pthread_mutex_lock(&transport->lock);
    transport->idle = idle;
    pthread_mutex_unlock(&transport->lock);
}

static char *take_command(struct lp_agent_transport *transport)
{
    if (transport->state != LP_TRANSPORT_UP || !transport->has_index || needs_part(transport) ||
        transport->command_count == 0)
        return NULL;
    char *command = transport->commands[0];
    memmove(transport->commands, transport->commands + 1,
            --transport->command_count * sizeof *transport->commands);
    return command;
}

char *lp_agent_transport_await_command(struct lp_agent_transport *transport)
{
    for (;;) {
        pthread_mutex_lock(&transport->lock);
        char *command = take_command(transport);
        /* A halt counts as a signal, but the end is still to come. */
        bool waits =
            transport->state == LP_TRANSPORT_HALTED
                ? transport->idle
                : !command && transport->state == LP_TRANSPORT_UP && !lp_interrupt_signal();
        bool starts_listening = waits && !transport->listening;
        transport->listening = waits;
        pthread_mutex_unlock(&transport->lock);
        if (!waits)
            return command;
        if (starts_listening)
            eventfd_write(transport->worker_fd, 1);
        sleep_on(transport->main_fd, LP_S);
    }
}

enum lp_agent_transport_state lp_agent_transport_state(struct lp_agent_transport *transport)
{
    pthread_mutex_lock(&transport->lock);
    enum lp_agent_transport_state state = transport->state;
    pthread_mutex_unlock(&transport->lock);
    return state;
}

uint32_t lp_agent_transport_index(struct lp_agent_transport *transport)
{
    pthread_mutex_lock(&transport->lock);
    uint32_t index = transport->index;
    pthread_mutex_unlock(&transport->lock);
    return index;
}

struct lp_offset lp_agent_transport_offset(struct lp_agent_transport *transport)
{
    pthread_mutex_lock(&transport->lock);
    struct lp_offset offset = transport->offset;
    pthread_mutex_unlock(&transport->lock);
    return offset;
}

json_t *lp_agent_transport_unseal(struct lp_agent_transport *transport,
                                  const struct lp_message *command)
{
    const char *text = json_string_value(json_object_get(command->body.value, "sealed"));
    pthread_mutex_lock(&transport->lock);
    LP_AUTO(lp_buffer_done) struct lp_buffer parts = {0};
    if (!text)
        parts = LP_MOVE(transport->sealed_plan);
    pthread_mutex_unlock(&transport->lock);
    text = text ?: lp_buffer_terminate(&parts).data;
    /* The key no longer changes once a command has been taken. */
    return transport->has_key ? lp_unseal(&transport->key, text) : NULL;
}
