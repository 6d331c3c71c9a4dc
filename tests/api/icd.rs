//! Version 2 of `cl_khr_icd`, with the test in the loader's place.

use trefoil_tests::*;

/// The second word of an object.
fn dispatch_data(object: *mut c_void) -> usize {
    // SAFETY: the extension gives every object this field.
    unsafe { object.cast::<usize>().add(1).read() }
}

#[test]
fn the_loader_finds_functions_by_name_and_its_data_in_every_object() {
    in_own_process(|| {
        let find = extension!(clIcdGetFunctionAddressForPlatformKHR_t);
        // SAFETY: the platform starts with its table, which has this many entries and more.
        let table = unsafe { *platform().cast::<&[usize; 34]>() };
        assert_eq!([table[0], table[31]], [usize::from_be_bytes(*b"OPENCL31"); 2]);
        assert_eq!(call!(find(platform(), c"clGetDeviceIDs".as_ptr())) as usize, table[2]);
        assert!(!call!(find(platform(), c"clUnloadCompiler".as_ptr())).is_null());
        assert!(call!(find(platform(), c"clNothing".as_ptr())).is_null());

        // A loader that knows version 2 has left its own data there, which must stay usable.
        let device = devices()[0];
        let data = Some(dispatch_data(platform())).filter(|&it| it != 0).unwrap_or(0x5eed);
        let set = extension!(clIcdSetPlatformDispatchDataKHR_t);
        ok!(set(platform(), data as _));
        let fixture = Fixture::new();
        let objects = [platform(), device, *fixture.context, *fixture.queue];
        assert_eq!(objects.map(dispatch_data), [data; 4]);
        assert_eq!(dispatch_data(*fixture.buffer(&[0u8])), data);
    });
}
