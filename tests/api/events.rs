use std::sync::mpsc;

use trefoil_tests::*;

use crate::queues::fill;

#[test]
fn a_user_event_is_set_once_to_a_final_status() {
    let fixture = Fixture::new();
    let event = fixture.user_event();
    assert_eq!(status(&event), CL_SUBMITTED);
    assert!(query!(clGetEventInfo(*event, CL_EVENT_COMMAND_QUEUE)).handle().is_null());
    fails!(CL_INVALID_VALUE, clSetUserEventStatus(*event, CL_RUNNING));
    std::thread::scope(|scope| {
        scope.spawn(|| ok!(clSetUserEventStatus(*event, -77)));
        assert_eq!(wait(&event), -77);
    });
    fails!(CL_INVALID_OPERATION, clSetUserEventStatus(*event, CL_COMPLETE));
    let marker = enqueue!(clEnqueueMarkerWithWaitList(*fixture.queue)).unwrap();
    fails!(CL_INVALID_EVENT, clSetUserEventStatus(*marker, CL_COMPLETE));
}

#[test]
fn a_wait_list_must_agree_with_its_length() {
    let fixture = Fixture::new();
    let event = fixture.user_event();
    fails!(
        CL_INVALID_EVENT_WAIT_LIST,
        clEnqueueMarkerWithWaitList(*fixture.queue, 1, null(), null_mut())
    );
    fails!(
        CL_INVALID_EVENT_WAIT_LIST,
        clEnqueueMarkerWithWaitList(*fixture.queue, 0, &*event, null_mut())
    );
}

#[test]
fn callbacks_come_once_in_order_with_the_status_that_they_asked_for() {
    let fixture = Fixture::new();
    let (buffer, gate) = (fixture.buffer(&[0u32]), fixture.user_event());
    let event = fill(&fixture.queue, &buffer, 1, &gate);
    let (sender, heard) = mpsc::channel();
    let listen = |trigger| {
        let sender = sender.clone();
        on_status(&event, trigger, move |_, status| sender.send(status).unwrap());
    };
    [CL_COMPLETE, CL_SUBMITTED, CL_RUNNING].into_iter().for_each(listen);
    assert!(heard.try_recv().is_err());
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    assert!(heard.iter().take(3).eq([CL_SUBMITTED, CL_RUNNING, CL_COMPLETE]));
    listen(CL_RUNNING);
    drop(sender);
    assert!(heard.iter().eq([CL_RUNNING]));
}

#[test]
fn a_callback_may_use_its_own_queue_and_a_released_event() {
    let fixture = Fixture::new();
    let (buffer, gate) = (fixture.buffer(&[0u32]), fixture.user_event());
    let event = fill(&fixture.queue, &buffer, 5, &gate);
    let (sender, heard) = mpsc::channel();
    on_status(&event, CL_COMPLETE, move |event, _| {
        let command: u32 = query!(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE)).get();
        sender.send((command, fixture.read::<u32>(&buffer))).unwrap();
    });
    drop(event);
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    assert_eq!(heard.recv(), Ok((CL_COMMAND_FILL_BUFFER, vec![5])));
}

#[test]
fn failure_follows_wait_lists_and_leaves_the_queue_working() {
    let fixture = Fixture::new();
    let (buffer, gate) = (fixture.buffer(&[0u32]), fixture.user_event());
    let first = fill(&fixture.queue, &buffer, 1, &gate);
    let second = fill(&fixture.new_queue(0), &buffer, 2, &first);
    let (sender, heard) = mpsc::channel();
    on_status(&second, CL_COMPLETE, move |_, status| sender.send(status).unwrap());
    ok!(clSetUserEventStatus(*gate, -1));
    assert!(wait(&first) < 0 && wait(&second) < 0 && heard.recv().unwrap() < 0);
    let read = enqueue!(clEnqueueReadBuffer(*fixture.queue, *buffer, CL_TRUE, 0, 4, output(&mut [0u32])) after [*gate]);
    assert_eq!(read.unwrap_err(), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    ok!(clFinish(*fixture.queue));
    assert_eq!(fixture.read::<u32>(&buffer), [0]);
}

fn chain(fixture: &Fixture, head: &Owned) -> Owned {
    let marker = |after: &Owned| {
        enqueue!(clEnqueueMarkerWithWaitList(*fixture.queue) after [**after]).unwrap()
    };
    (1..1_000_000).fold(marker(head), |last, _| marker(&last))
}

#[test]
fn a_chain_of_a_million_fails_with_its_head_whether_that_is_set_or_dropped() {
    let fixture = Fixture::new();
    let head = fixture.user_event();
    let last = chain(&fixture, &head);
    ok!(clSetUserEventStatus(*head, -1));
    assert!(wait(&last) < 0);
    let last = chain(&fixture, &fixture.user_event());
    assert!(wait(&last) < 0);
}

#[test]
fn profiling_times_are_ordered_and_only_there_when_asked_for() {
    let fixture = Fixture::new();
    let (buffer, gate) = (fixture.buffer(&[0u32]), fixture.user_event());
    let queue = fixture.new_queue(CL_QUEUE_PROFILING_ENABLE);
    let events = [&queue, &queue, &fixture.queue].map(|queue| fill(queue, &buffer, 1, &gate));
    let time = |event: &Owned, name| {
        try_query!(clGetEventProfilingInfo(**event, name)).map(|time| time.get::<u64>())
    };
    assert_eq!(time(&events[0], CL_PROFILING_COMMAND_QUEUED), Err(CL_PROFILING_INFO_NOT_AVAILABLE));
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    assert_eq!(events.each_ref().map(wait), [CL_COMPLETE; 3]);
    let names = CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_COMPLETE;
    let mut times: Vec<_> = names.map(|name| time(&events[0], name).unwrap()).collect();
    times.push(time(&events[1], CL_PROFILING_COMMAND_START).unwrap());
    assert!(times[0] > 0 && times.is_sorted(), "{times:?}");
    assert_eq!(time(&events[2], CL_PROFILING_COMMAND_END), Err(CL_PROFILING_INFO_NOT_AVAILABLE));
    assert_eq!(time(&gate, CL_PROFILING_COMMAND_END), Err(CL_PROFILING_INFO_NOT_AVAILABLE));
}
