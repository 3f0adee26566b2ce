// The page of `longpole ui`. Users' text only ever becomes text nodes.
'use strict';

const TOKEN = new URLSearchParams(location.search).get('token');
const POLL_MS = 1000;
const FOLDER_POLLS = 10;  // The folder is read again after so many, or when a process ends.
const PAGE_SIZE = 50;
const RECENT = 5;

const state = {folder: null, processes: [], chosen: new Set(), filter: '', shown: PAGE_SIZE,
               showsAllProcesses: false, listedStates: null};
let view = {update() {}};

function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children.flat().filter(Boolean));
    return made;
}

const link = (href, text) => element('a', {href}, text);
const soft = text => text && element('span', {className: 'soft'}, text);
const tag = (text, tone = '') => text && element('span', {className: `tag ${tone}`}, text);
const bar = (...children) => element('div', {className: 'bar'}, ...children);
const says = (text, tone) => text && element('p', {className: `says ${tone}`}, text);
const list = items => element('ul', {className: 'list'}, items);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`;
const filesOf = type => state.folder.files.filter(file => file.type === type);
const fileById = id => state.folder.files.find(file => file.id === id);
const isRunning = process => process.state === 'running';

function when(text) {
    const style = {dateStyle: 'medium', timeStyle: 'short'};
    return element('time', {className: 'soft', dateTime: text},
                   new Date(text).toLocaleString(undefined, style));
}

function row(firstLine, below, before, after) {
    return element('li', {}, before,
                   element('div', {}, element('div', {className: 'line1'}, firstLine), below), after);
}

// Leaves the part alone while its data is the same, so that focus and selections stay.
function redraw(part, data, draw) {
    const key = JSON.stringify(data);
    if (part.drawn !== key)
        part.replaceChildren(...[draw()].flat().filter(Boolean));
    part.drawn = key;
}

// The server.

function withToken(path, parameters = {}) {
    const query = new URLSearchParams(TOKEN ? {...parameters, token: TOKEN} : parameters);
    return `${path}?${query}`;
}

async function call(path, method = 'GET', body = undefined) {
    const headers = TOKEN ? {Authorization: `Bearer ${TOKEN}`} : {};
    const reply = await fetch(`api/v1/${path}`, {method, headers, body: JSON.stringify(body)});
    const answer = await reply.json();
    if (!reply.ok)
        throw Object.assign(new Error(answer.error), {status: reply.status});
    return answer;
}

// A button for what needs the token. Its error is shown in `place`.
function changer(text, place, act, properties = {}) {
    const button = element('button', {type: 'button', disabled: !state.folder.can_change,
                                      ...properties}, text);
    button.addEventListener('click', async () => {
        button.disabled = true;
        place.replaceChildren();
        try {
            await act();
        } catch (error) {
            place.append(element('p', {className: 'finding bad error'}, error.message));
        }
        button.disabled = false;
    });
    return button;
}

async function start(request) {
    const process = await call('processes', 'POST', request);
    state.processes.unshift(process);
    state.chosen.clear();
    location.hash = `#/process/${process.id}`;
}

function stopButton(process, place) {
    return changer(process.command === 'stage' ? 'Tear down' : 'Stop', place,
                   () => call(`processes/${process.id}/stop`, 'POST'), {className: 'stop'});
}

// Processes.

function describe(process) {
    return {run: `Run of ${process.subject}`,
            stage: `Fleet of ${process.subject}`,
            baseline: `Baseline from ${process.subject}`,
            gate: `Gate of ${process.subject} against ${process.against}`,
            history: `Add ${process.subject} to the history`}[process.command];
}

function outcome(process) {
    const {command, exit_status: status} = process;
    if (isRunning(process))
        return tag(process.fleet_state?.replace('_', ' ') ?? 'running', 'busy');
    if (process.state === 'lost')
        return tag('ended with no status', 'bad');
    if (status === 0)  // Only its result can say that anything held.
        return tag(command === 'stage' ? 'torn down' : 'done');
    if (status > 128)
        return status === 130 ? tag('stopped', 'doubt') : tag(`signal ${status - 128}`, 'bad');
    return status === 4 ? tag('inconclusive', 'doubt')
                        : tag({1: 'failed', 2: 'refused', 3: 'incomplete'}[status] ??
                              `exit status ${status}`, 'bad');
}

function changes(process) {
    const words = Object.entries(process.set ?? {}).map(([key, value]) => `${key}=${value}`);
    return [...words, process.staged && 'on the staged fleet'].filter(Boolean).join(' · ');
}

function activity(errors) {
    const shown = state.processes.filter(
        (process, i) => state.showsAllProcesses || i < RECENT || isRunning(process));
    const rest = state.processes.length - shown.length;
    return shown.length > 0 && [
        element('h2', {}, 'Activity'),
        list(shown.map(process => row(
            [link(`#/process/${process.id}`, describe(process)), outcome(process),
             when(process.started)],
            soft(changes(process)), null, isRunning(process) && stopButton(process, errors)))),
        errors,
        rest > 0 && bar(element('button', {onclick() {
            state.showsAllProcesses = true;
            view.update();
        }}, `Show ${rest} more`))];
}

const fleetOf = plan => state.processes.find(
    process => process.command === 'stage' && process.plan === plan.id && isRunning(process));

// The overview.

function summaryOf(plan) {
    const jobs = (plan.jobs ?? []).map(job => `${job.name} (${job.type})`);
    const named = jobs.length > 4 ? plural(jobs.length, 'job') : jobs.join(', ');
    return [plan.title, named, plan.provider && `${plan.provider} fleet`].filter(Boolean).join(' · ');
}

function planRow(plan) {
    return row([link(`#/plan/${plan.id}`, plan.path), fleetOf(plan) && outcome(fleetOf(plan)),
                when(plan.modified)], [soft(summaryOf(plan)), says(plan.error, 'bad')]);
}

function referenceRow(file) {
    return row([file.type === 'history' ? link(`#/report/${file.id}`, file.path)
                                        : element('b', {}, file.path),
                tag(file.type), when(file.modified)], soft(file.title));
}

function resultRow(file) {
    const box = element('input', {type: 'checkbox', checked: state.chosen.has(file.id),
                                  ariaLabel: `Choose ${file.path}`, onchange() {
        state.chosen[box.checked ? 'add' : 'delete'](file.id);
        view.update();
    }});
    const made = state.processes.find(process => process.output?.id === file.id);
    return row([link(`#/report/${file.id}`, file.path), tag(file.kind),
                file.status !== 'complete' && tag(file.status, 'bad'), when(file.modified)],
               [soft([file.title, made && changes(made)].filter(Boolean).join(' · ')),
                says(file.error ?? file.finding, file.error ? 'bad' : file.tone)], box);
}

function chooser(label, files) {
    return element('select', {className: 'grows', ariaLabel: label},
                   files.map(file => element('option', {value: file.id}, file.path)));
}

// What can be done with the results that `ids()` gives, oldest first.
function resultActions(ids) {
    const errors = element('div');
    const reason = element('input', {id: 'reason', className: 'grows', ariaLabel: 'Reason',
                                     placeholder: 'Reason'});
    const histories = filesOf('history');
    const references = [...filesOf('baseline'), ...histories];
    const against = chooser('Baseline or history', references);
    const history = chooser('History', histories);
    return [
        bar(reason, changer('Make a baseline', errors, () => start(
            {command: 'baseline', results: ids(), reason: reason.value}), {id: 'baseline'})),
        references.length > 0 && bar(against, changer('Gate against it', errors, () => start(
            {command: 'gate', results: ids(), against: against.value}), {id: 'gate'})),
        bar(histories.length > 0 && history,
            changer(histories.length > 0 ? 'Add to this history' : 'Start a history', errors,
                    () => start({command: 'history', results: ids(),
                                 history: history.value || undefined}), {id: 'history'})),
        errors];
}

const referenceIds = () => [...filesOf('baseline'), ...filesOf('history')].map(file => file.id);

function section(id, heading, files, draw, emptyText) {
    const part = element('section', {id});
    part.update = () => redraw(part, [files(), state.processes], () => [
        element('h2', {}, heading), files().length ? list(files().map(draw)) : soft(emptyText)]);
    return part;
}

function overview() {
    const chosenIds = () => filesOf('result').map(file => file.id).filter(id => state.chosen.has(id))
                                             .reverse();
    const [processes, results, more, summary, actions, errors] =
        ['section', 'div', 'div', 'div', 'div', 'div'].map(name => element(name));
    processes.id = 'activity';
    const plans = section('plans', 'Plans', () => filesOf('plan').sort(
        (a, b) => a.path.localeCompare(b.path)), planRow, 'This folder has no plan files.');
    const references = section('references', 'Baselines and histories',
                               () => [...filesOf('baseline'), ...filesOf('history')], referenceRow,
                               'Choose results to make one.');
    const filter = element('input', {type: 'search', className: 'grows', value: state.filter,
                                     placeholder: 'Filter by name, title or finding',
                                     ariaLabel: 'Filter', oninput() {
        state.filter = filter.value;
        view.update();
    }});
    const chosen = element('div', {id: 'chosen'}, summary, actions);

    function drawSummary() {
        const ids = chosenIds().join();
        return bar(element('b', {className: 'grows'}, `${state.chosen.size} chosen`),
                   element('a', {id: 'overlay', className: 'button', href: `#/report/${ids}`},
                           state.chosen.size > 1 ? 'Overlay' : 'Open'),
                   state.chosen.size >= 5 &&
                       element('a', {className: 'button', href: `#/trend/${ids}`}, 'Trend'),
                   element('button', {onclick() {
                       state.chosen.clear();
                       results.drawn = null;
                       view.update();
                   }}, 'Clear'));
    }

    function update() {
        state.chosen = new Set(chosenIds());
        const wanted = state.filter.toLowerCase();
        const matching = filesOf('result').filter(file => [file.path, file.title, file.finding].some(
            text => text?.toLowerCase().includes(wanted)));
        const shown = matching.slice(0, state.shown);
        redraw(processes, [state.processes, state.showsAllProcesses], () => activity(errors));
        plans.update();
        references.update();
        filter.hidden = filesOf('result').length < 2 && !state.filter;
        redraw(results, shown, () => shown.length ? list(shown.map(resultRow))
                                                  : soft('There are no results to show.'));
        redraw(more, matching.length - shown.length, () => matching.length > shown.length &&
            bar(element('button', {onclick() {
                state.shown += 4 * PAGE_SIZE;
                view.update();
            }}, `Show more (${matching.length - shown.length} left)`)));
        chosen.hidden = state.chosen.size === 0;
        redraw(summary, [...state.chosen], drawSummary);
        redraw(actions, referenceIds(), () => resultActions(chosenIds));
    }
    return {title: state.folder.path, update, parts: [
        processes, plans, references,
        element('section', {id: 'results'}, element('h2', {}, 'Results'), bar(filter), results, more),
        chosen]};
}

// A plan.

function planView(id) {
    const plan = fileById(id);
    if (!plan)
        return missing('plan');
    const heading = [element('h1', {}, plan.path), soft(summaryOf(plan))];
    if (plan.error)
        return {title: plan.path, update() {},
                parts: [...heading, element('p', {className: 'finding bad'}, plan.error)]};

    // The form starts from the plan's last run, since one value is often changed at a time.
    const last = state.processes.find(process => process.plan === id)?.set ?? {};
    const inputs = plan.values.map(({key, value, default: absent}) => element('input', {
        name: key, placeholder: absent ?? '', autocomplete: 'off', spellcheck: false,
        value: last[key] === 'null' ? '' : last[key] ?? value ?? '', oninput: mark}));
    const isChanged = (input, i) => input.value.trim() !== (plan.values[i].value ?? '');
    const set = () => Object.fromEntries(
        inputs.filter(isChanged).map(input => [input.name, input.value.trim() || 'null']));
    const reset = element('button', {onclick() {
        inputs.forEach((input, i) => input.value = plan.values[i].value ?? '');
        mark();
    }}, "Back to the file's values");
    function mark() {
        inputs.forEach((input, i) => input.classList.toggle('changed', isChanged(input, i)));
        reset.hidden = !inputs.some(isChanged);
    }
    mark();

    const [buttons, errors] = [element('div'), element('div')];
    function drawButtons(fleet) {
        const canStage = plan.provider && plan.provider !== 'static' && !fleet;
        return bar(changer(fleet ? 'Run on the staged fleet' : 'Run', errors,
                           () => start({command: 'run', plan: id, set: set()}),
                           {id: 'run', className: 'primary'}),
                   canStage && changer('Stage the fleet and keep it', errors, () => start(
                       {command: 'stage', plan: id, set: set()}), {id: 'stage'}),
                   fleet && stopButton(fleet, errors), fleet && outcome(fleet), reset);
    }
    const fields = plan.values.map(({key, help}, i) => element(
        'label', {}, element('b', {}, key), inputs[i], soft(help)));
    return {
        title: plan.path,
        update: () => redraw(buttons, fleetOf(plan) ?? null, () => drawButtons(fleetOf(plan))),
        parts: [...heading, buttons, errors, element('h2', {}, 'Values for this run'),
                element('div', {className: 'fields'}, fields),
                element('p', {className: 'note'},
                        'The file is not changed. Anything else can be changed only in the file.')]};
}

// Reports.

function reportFrame(ids, parameters = {}) {
    return element('iframe', {id: 'report', title: 'Report',
                              src: withToken('report', {files: ids.join(), ...parameters})});
}

function reportView(text, parameters) {
    const files = text.split(',').map(fileById);
    if (!files.every(Boolean))
        return missing('file');
    const ids = files.map(file => file.id);
    const title = files.length === 1 ? files[0].path : plural(files.length, 'result');
    const frame = reportFrame(ids, parameters);
    const canJudge = files.every(file => file.type === 'result' && file.kind !== 'gate');
    return {title, update() {}, parts: [
        bar(element('h1', {}, title), element('a', {className: 'button', href: frame.src}, 'Full page')),
        canJudge && element('details', {}, element('summary', {}, 'Baseline, gate or history'),
                            resultActions(() => ids)),
        frame]};
}

// A process.

function processView(id) {
    if (!state.processes.some(process => process.id === id))
        return missing('process');
    const [head, errors, body] = ['div', 'div', 'div'].map(name => element(name));
    const log = element('pre', {id: 'log'});
    const output = element('details', {}, element('summary', {}, 'Output'), log);
    let hasEnded = false;

    function drawBody(process, file) {
        output.open = !process.live && !file;
        if (file)
            return reportFrame([file.id]);
        return process.live &&
               element('iframe', {id: 'live', title: 'Live', src: withToken(`live/${id}/`)});
    }

    async function update() {
        const process = state.processes.find(other => other.id === id);
        if (!process)
            return;
        const made = !isRunning(process) && fileById(process.output?.id);
        const file = made && made.type !== 'baseline' && made;
        const isRun = process.command === 'run';
        redraw(head, [process, made], () => [
            bar(element('h1', {}, describe(process)), outcome(process),
                isRunning(process) && !process.live && stopButton(process, errors),
                fileById(process.plan) && !(isRun && isRunning(process)) &&
                    element('a', {className: 'button', id: 'plan', href: `#/plan/${process.plan}`},
                            isRun ? 'Run again' : 'Run')),
            bar(soft(changes(process)), made && soft('Saved as'),
                made && (file ? link(`#/report/${made.id}`, made.path) : soft(made.path)))]);
        redraw(body, [process.live, file && file.id], () => drawBody(process, file));
        if (hasEnded)
            return;
        const detail = await call(`processes/${id}`);
        hasEnded = !isRunning(detail);
        redraw(log, detail.log, () => detail.log || 'Nothing has been written.');
    }
    return {title: describe(state.processes.find(process => process.id === id)), update,
            parts: [head, errors, body, output]};
}

function missing(noun) {
    return {title: 'Not found', update() {},
            parts: [element('p', {className: 'finding doubt'}, `The folder has no such ${noun} now.`)]};
}

// The whole page.

function route() {
    if (!state.folder)
        return;
    const [, name, argument = ''] = location.hash.split('/');
    const views = new Map([['plan', planView], ['process', processView], ['report', reportView],
                           ['trend', text => reportView(text, {trend: ''})]]);
    view = (views.get(name) ?? overview)(argument);
    document.title = `${view.title} · longpole`;
    document.querySelector('main').replaceChildren(...view.parts.filter(Boolean));
    scrollTo(0, 0);
    return view.update();
}

function notify(text) {
    Object.assign(document.getElementById('notice'), {textContent: text ?? '', hidden: !text});
}

const statesOf = processes => processes.map(process => [process.id, process.state]).join();

async function refresh(polls) {
    const {processes} = await call('processes');
    const before = state.folder;
    const isMeasuring = processes.some(process => process.command === 'run' && isRunning(process));
    const isDue = before?.unread > 0 || polls % FOLDER_POLLS === 0;
    if (!before || (isDue && !isMeasuring) || statesOf(processes) !== state.listedStates)
        state.folder = await call('folder');
    state.listedStates = statesOf(processes);
    // One that was started while these calls were on their way is not in their answers yet.
    const newest = state.processes[0];
    const isNewer = newest && !processes.some(process => process.id === newest.id) &&
                    (!processes[0] || newest.started >= processes[0].started);
    state.processes = isNewer ? [newest, ...processes] : processes;
    document.getElementById('folder').textContent = state.folder.path;
    notify(!state.folder.can_change
        ? 'This page can only read. To run or change anything, open the address that longpole ui ' +
          'printed, with its token.'
        : state.folder.truncated ? 'The folder is too large, and only part of it is listed.' : null);
    await (before?.can_change === state.folder.can_change ? view.update() : route());
}

async function poll(polls) {
    let hasFailed = false;
    try {
        if (!document.hidden || !state.folder)
            await refresh(polls);
    } catch (error) {
        hasFailed = true;
        notify(error.status === 401
            ? 'The token has changed. Open the address that longpole ui printed as it started.'
            : `longpole ui does not answer (${error.message}). Runs go on without it.`);
    }
    setTimeout(poll, POLL_MS, hasFailed ? 0 : polls + 1);
}

addEventListener('hashchange', route);
poll(0);
