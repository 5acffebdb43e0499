/* The test double's streams, events and graphs. Commands stay in their stream until the host waits for them. */
#include "inside.h"

#include <time.h>

typedef struct command {
    struct command *next;
    void (*run)(void *data);
    size_t size;
    double data[];
} command;

typedef struct commands {
    command *first, *last;
} commands;

struct CUstream_st {
    object base;
    commands queued, captured;
    int capturing, spoilt;
    long given;
};

struct CUevent_st {
    object base;
    int recorded, pending;
    struct timespec time;
};

/* An executable one too. */
typedef struct command_graph {
    object base;
    commands nodes;
} command_graph;

static struct CUstream_st legacy_streams[DOUBLE_DEVICES];

static int is_legacy(cudaStream_t stream) { return !stream || stream == cudaStreamLegacy; }
static cudaStream_t resolve(cudaStream_t stream) {
    return is_legacy(stream) ? &legacy_streams[current_device()] : stream;
}
int is_stream(cudaStream_t stream) { return is_legacy(stream) || is_here(STREAM, stream); }
int is_capturing(cudaStream_t stream) { return resolve(stream)->capturing; }
long double_commands_given(cudaStream_t stream) { return resolve(stream)->given; }

void forget_streams(void) {
    for (int d = 0; d < DOUBLE_DEVICES; d++) {
        legacy_streams[d].base.device = d;
        legacy_streams[d].given = 0;
    }
}

long double_open_captures(void) {
    long count = 0;
    for (object *o = objects[STREAM]; o; o = o->next) count += ((cudaStream_t)o)->capturing;
    return count;
}

static void append(commands *list, void (*run)(void *data), const void *data, size_t size) {
    command *c = zeros(sizeof *c + size);
    c->run = run;
    c->size = size;
    memcpy(c->data, data, size);
    *(list->first ? &list->last->next : &list->first) = c;
    list->last = c;
}

static void clear(commands *list) {
    for (command *next; list->first; list->first = next) {
        next = list->first->next;
        free(list->first);
    }
}

static void finish_stream(cudaStream_t stream) {
    for (command *c = stream->queued.first; c; c = c->next) {
        c->run(c->data);
        seen.commands[stream->base.device]++;
    }
    clear(&stream->queued);
}

void finish_device(int device) {
    finish_stream(&legacy_streams[device]);
    for (object *o = objects[STREAM]; o; o = o->next)
        if (o->device == device) finish_stream((cudaStream_t)o);
}

/* A call that has failed spoils the capture that it was meant for. */
void submit(cudaStream_t stream, void (*run)(void *data), const void *data, size_t size) {
    if (!is_stream(stream) || !fail(cudaSuccess)) {
        for (object *o = objects[STREAM]; o; o = o->next)
            if ((cudaStream_t)o == stream) stream->spoilt = stream->capturing;
        return;
    }
    stream = resolve(stream);
    if (!demand(!stream->spoilt, cudaErrorStreamCaptureInvalidated, "the capture has already failed")) return;
    seen.streams += !stream->given++;
    append(stream->capturing ? &stream->captured : &stream->queued, run, data, size);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags) {
    if (enter(__func__) && demand(flags <= cudaStreamNonBlocking, cudaErrorInvalidValue, "there is no such flag"))
        *pStream = create(STREAM, sizeof **pStream);
    return leave();
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    if (enter_to_release(__func__) && is_live(STREAM, stream)) {
        demand(!stream->capturing, cudaErrorIllegalState, "the stream is being captured");
        finish_stream(stream);
        clear(&stream->captured);
        destroy(STREAM, stream);
    }
    return leave();
}

/* Even where this fails, the stream is done with the host's memory. */
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    if (enter_to_release(__func__) && (is_legacy(stream) || is_live(STREAM, stream))) {
        stream = resolve(stream);
        stream->spoilt = stream->capturing;
        if (demand(!stream->capturing, cudaErrorStreamCaptureUnsupported, "the stream is being captured"))
            finish_stream(stream);
        seen.waits++;
    }
    return leave();
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    if (enter(__func__)) *event = create(EVENT, sizeof **event);
    return leave();
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    if (enter_to_release(__func__) && is_live(EVENT, event)) {
        if (event->pending) finish_device(event->base.device);
        destroy(EVENT, event);
    }
    return leave();
}

static void run_event(void *data) {
    cudaEvent_t event = *(cudaEvent_t *)data;
    clock_gettime(CLOCK_MONOTONIC, &event->time);
    event->pending--;
}

/* In a capture an event only stands for a dependency, and has no time. */
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    if (enter(__func__) && is_here(EVENT, event) && is_stream(stream)) {
        event->recorded = !is_capturing(stream);
        event->pending += event->recorded;
        if (event->recorded) submit(stream, run_event, &event, sizeof(cudaEvent_t));
    }
    return leave();
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) {
    if (enter("cudaEventElapsedTime") && is_live(EVENT, start) && is_live(EVENT, end) &&
        demand(start->recorded && end->recorded, cudaErrorInvalidResourceHandle, "an event has not been recorded") &&
        demand(!start->pending && !end->pending, cudaErrorNotReady, "an event has not been waited for"))
        *ms = 1e3f * (float)(end->time.tv_sec - start->time.tv_sec) +
              1e-6f * (float)(end->time.tv_nsec - start->time.tv_nsec);
    return leave();
}

/* The global mode would forbid other threads to allocate, and the program's own threads are not ours to forbid. */
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    if (enter(__func__) &&
        demand(!is_legacy(stream), cudaErrorStreamCaptureUnsupported, "the legacy stream cannot be captured") &&
        is_live(STREAM, stream) && demand(!stream->capturing, cudaErrorIllegalState, "a capture has begun already") &&
        demand(mode != cudaStreamCaptureModeGlobal, cudaErrorNotSupported, "the global mode binds all threads"))
        stream->capturing = 1;
    return leave();
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
    const int planned = !enter(__func__);
    object *o = objects[STREAM];
    while (o && (cudaStream_t)o != stream) o = o->next;
    *pGraph = NULL;
    if (!o || !stream->capturing) {
        demand(0, cudaErrorIllegalState, "no capture has begun");
        return leave();
    }
    if (!planned && (!stream->spoilt || fail(cudaErrorStreamCaptureInvalidated))) {
        command_graph *made = create(GRAPH, sizeof *made);
        made->nodes = stream->captured;
        stream->captured.first = NULL;
        *pGraph = (cudaGraph_t)made;
    }
    clear(&stream->captured);
    stream->capturing = stream->spoilt = 0;
    return leave();
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph, unsigned long long flags) {
    if (enter(__func__) && is_live(GRAPH, graph) && demand(!flags, cudaErrorNotSupported, "the double has no flags")) {
        command_graph *made = create(EXECUTABLE, sizeof *made);
        for (const command *c = ((command_graph *)graph)->nodes.first; c; c = c->next)
            append(&made->nodes, c->run, c->data, c->size);
        *pGraphExec = (cudaGraphExec_t)made;
    }
    return leave();
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
    if (enter(__func__) && is_here(EXECUTABLE, graphExec) && is_stream(stream) &&
        demand(!is_capturing(stream), cudaErrorStreamCaptureUnsupported, "the stream is being captured")) {
        for (const command *c = ((command_graph *)graphExec)->nodes.first; c; c = c->next)
            submit(stream, c->run, c->data, c->size);
        seen.graph_launches++;
    }
    return leave();
}

static cudaError_t destroy_graph(const char *call, kind of, void *handle) {
    if (enter_to_release(call) && is_live(of, handle)) {
        clear(&((command_graph *)handle)->nodes);
        destroy(of, handle);
    }
    return leave();
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy_graph(__func__, GRAPH, graph); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) { return destroy_graph(__func__, EXECUTABLE, graphExec); }
