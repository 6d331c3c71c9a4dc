//! Semaphores. A pipe stands for a sync file: both poll as readable once they have signalled.

use std::fs::File;
use std::io::{Write, pipe};
use std::os::fd::{AsRawFd, IntoRawFd};

use trefoil_tests::*;

fn is_signalled(semaphore: &Semaphore) -> bool {
    semaphore.info(CL_SEMAPHORE_PAYLOAD_KHR).get::<u64>() == 1
}

#[test]
fn a_wait_follows_its_signal_whichever_is_enqueued_first() {
    let fixture = Fixture::new();
    let (other, semaphore) = (fixture.new_queue(0), fixture.semaphore(&[]).unwrap());
    let buffer = fixture.buffer(&[0]);
    for round in 1..=4 {
        let gate = fixture.user_event();
        let early = (round % 2 == 0).then(|| semaphore.wait(&fixture.queue).unwrap());
        enqueue!(clEnqueueFillBuffer(*other, *buffer, input(&[round]), 4, 0, 4) after [*gate])
            .unwrap();
        let signal = semaphore.signal(&other).unwrap();
        let waited = early.unwrap_or_else(|| semaphore.wait(&fixture.queue).unwrap());
        ok!(clFlush(*fixture.queue));
        assert!(status(&waited) > CL_COMPLETE);
        ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
        assert_eq!(fixture.read::<i32>(&buffer), [round]);
        let types = [signal, waited]
            .map(|event| query!(clGetEventInfo(*event, CL_EVENT_COMMAND_TYPE)).get::<u32>());
        assert_eq!(types, [CL_COMMAND_SEMAPHORE_SIGNAL_KHR, CL_COMMAND_SEMAPHORE_WAIT_KHR]);
        assert!(!is_signalled(&semaphore));
    }
    wait(&semaphore.signal(&other).unwrap());
    assert!(is_signalled(&semaphore));
}

#[test]
fn a_wait_that_nothing_can_end_fails() {
    let fixture = Fixture::new();
    let waited = fixture.semaphore(&[]).unwrap().wait(&fixture.queue).unwrap();
    assert!(wait(&waited) < 0);
}

#[test]
fn a_sync_file_holds_the_queue_until_it_signals() {
    in_own_process(|| {
        let (fixture, (reader, mut writer)) = (Fixture::new(), pipe().unwrap());
        let file = reader.into_raw_fd();
        let exports = [SYNC_FILE, file as u64, CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR, SYNC_FILE, 0];
        assert_eq!(fixture.semaphore(&exports).err(), Some(CL_INVALID_OPERATION));
        assert!(is_open(file));
        let semaphore = fixture.semaphore(&exports[..2]).unwrap();
        assert!(!is_open(file) && !is_signalled(&semaphore));

        let waited = semaphore.wait(&fixture.queue).unwrap();
        ok!(clFlush(*fixture.queue));
        assert!(status(&waited) > CL_COMPLETE);
        writer.write_all(b"!").unwrap();
        assert_eq!(wait(&waited), CL_COMPLETE);

        let import = extension!(clReImportSemaphoreSyncFdKHR_t);
        fails!(CL_INVALID_VALUE, import(semaphore.0, null_mut(), 1 << 20));
        fails!(CL_INVALID_SEMAPHORE_KHR, import(fixture.semaphore(&[]).unwrap().0, null_mut(), -1));
        ok!(import(semaphore.0, null_mut(), -1));
        assert!(is_signalled(&semaphore));
        assert_eq!(wait(&semaphore.wait(&fixture.queue).unwrap()), CL_COMPLETE);
    });
}

#[test]
fn a_stored_file_is_neither_a_sync_file_nor_a_dma_buf() {
    let fixture = Fixture::new();
    let semaphore = fixture.semaphore(&[SYNC_FILE, -1i64 as u64]).unwrap();
    let import = extension!(clReImportSemaphoreSyncFdKHR_t);
    let regular = tempfile::tempfile_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    regular.set_len(4096).unwrap();
    let [folder, device] = ["/", "/dev/zero"].map(|path| File::open(path).unwrap());
    for file in [regular, folder, device] {
        let (number, fcntl) = (file.as_raw_fd(), libc::fcntl);
        assert_eq!(fixture.semaphore(&[SYNC_FILE, number as u64]).err(), Some(CL_INVALID_PROPERTY));
        fails!(CL_INVALID_VALUE, import(semaphore.0, null_mut(), number));
        // A file in a tmpfs is shared memory, as a memfd is.
        let is_stored = call!(fcntl(number, libc::F_GET_SEALS)) < 0;
        let types = fixture.device_info(CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR);
        if is_stored && !types.0.is_empty() {
            let buffer = fixture.import_buffer(&[DMA_BUF, number as u64], 4096);
            assert_eq!(buffer.err(), Some(CL_INVALID_PROPERTY));
        }
        assert!(is_open(number));
    }
}

#[test]
fn properties_are_checked_and_told() {
    let fixture = Fixture::new();
    let (list, device) = (CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR.into(), fixture.device() as u64);
    for (more, code) in [
        (&[77, 1][..], CL_INVALID_PROPERTY),
        (&[CL_SEMAPHORE_TYPE_KHR.into(), 1], CL_INVALID_PROPERTY),
        (&[SYNC_FILE, 1 << 20], CL_INVALID_PROPERTY),
        (&[list, 0], CL_INVALID_DEVICE),
        (&[list, device, device, 0], CL_INVALID_DEVICE),
        (&[CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR, 77, 0], CL_INVALID_PROPERTY),
        (&[CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR, SYNC_FILE, SYNC_FILE, 0], CL_INVALID_VALUE),
    ] {
        assert_eq!(fixture.semaphore(more).err(), Some(code), "{more:x?}");
    }
    let semaphore = fixture.semaphore(&[list, device, 0]).unwrap();
    assert_eq!(
        semaphore.info(CL_SEMAPHORE_PROPERTIES_KHR).list::<u64>()[2..],
        [list, device, 0, 0]
    );
    assert_eq!(semaphore.info(CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR).handle(), fixture.device());
    assert_eq!(semaphore.info(CL_SEMAPHORE_EXPORTABLE_KHR).get::<u32>(), CL_FALSE);
    assert_eq!(semaphore.export(fixture.device()), Err(CL_INVALID_VALUE));
    assert_eq!(semaphore.signal(&Fixture::new().queue).err(), Some(CL_INVALID_CONTEXT));
    let types =
        query!(clGetPlatformInfo(platform(), CL_PLATFORM_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR));
    assert_eq!(types.list::<u32>(), [CL_SEMAPHORE_HANDLE_SYNC_FD_KHR]);
}
