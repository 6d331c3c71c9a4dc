//! Finding devices, partitioning them, and their clocks.

use trefoil_util::clock;

use super::prelude::*;

#[apply(status)]
fn clGetDeviceIDs(
    _platform: Option<Arc<Platform>>,
    types: cl_device_type,
    capacity: cl_uint,
    devices: Out<cl_device_id>,
    count: Out<cl_uint>,
) -> Result<()> {
    ensure!(!(devices.is_null() && count.is_null()), CL_INVALID_VALUE, "nothing is asked for");
    // Applications read the count even when no device was found.
    devices.write_list(capacity, count, &[])?;
    let found = Platform::get().devices_of_type(types)?;
    devices.write_list(
        capacity,
        count,
        &found.iter().map(|device| device.handle()).collect::<Vec<_>>(),
    )
}

#[apply(status)]
fn clRetainDevice(device: Arc<Device>) -> Result<()> {
    if device.partition.is_some() {
        device.retain();
    }
    Ok(())
}

#[apply(status)]
fn clReleaseDevice(device: Arc<Device>) -> Result<()> {
    if device.partition.is_some() { device.release() } else { Ok(()) }
}

#[apply(status)]
fn clCreateSubDevices(
    device: Arc<Device>,
    properties: In<cl_device_partition_property>,
    capacity: cl_uint,
    sub_devices: Out<cl_device_id>,
    count: Out<cl_uint>,
) -> Result<()> {
    ensure!(
        device.max_sub_devices() > 0,
        CL_INVALID_VALUE,
        "{} cannot be partitioned",
        device.name()
    );
    let mut properties = properties.until_zero(1);
    let sizes = partition_sizes(&device, &properties)?;
    if properties[0] == CL_DEVICE_PARTITION_BY_COUNTS {
        // The zero that was read ends the counts, and another ends the properties.
        properties.push(0);
    }
    if !sub_devices.is_null() {
        ensure!(
            capacity as usize >= sizes.len(),
            CL_INVALID_VALUE,
            "there is no room for {} sub-devices",
            sizes.len()
        );
        let ranges =
            sizes.iter().scan(0, |next, size| Some(std::mem::replace(next, *next + size)..*next));
        let made: Vec<_> =
            ranges.map(|units| device.sub_device(units, &properties)).collect::<Result<_>>()?;
        sub_devices.write_all(made.into_iter().map(Object::retain));
    }
    count.write(sizes.len() as cl_uint);
    Ok(())
}

/// The compute units of each sub-device.
fn partition_sizes(
    device: &Device,
    properties: &[cl_device_partition_property],
) -> Result<Vec<u32>> {
    let units = device.caps().compute_units as isize;
    match *properties {
        [CL_DEVICE_PARTITION_EQUALLY, size, 0] if size > 0 => {
            ensure!(
                size <= units,
                CL_INVALID_DEVICE_PARTITION_COUNT,
                "the device has {units} compute units, not {size}"
            );
            ensure!(size < units, CL_DEVICE_PARTITION_FAILED, "the part would be the whole device");
            Ok(vec![size as u32; (units / size) as usize])
        }
        [CL_DEVICE_PARTITION_BY_COUNTS, ref sizes @ .., 0] if !sizes.is_empty() => {
            ensure!(
                sizes.iter().all(|size| (1..=units).contains(size))
                    && sizes.iter().sum::<isize>() <= units,
                CL_INVALID_DEVICE_PARTITION_COUNT,
                "{units} compute units cannot be split into {sizes:?}"
            );
            Ok(sizes.iter().map(|size| *size as u32).collect())
        }
        _ => bail!(CL_INVALID_VALUE, "{properties:x?} is not a partition that the device supports"),
    }
}

#[apply(status)]
fn clGetDeviceAndHostTimer(
    device: Arc<Device>,
    device_time: Out<cl_ulong>,
    host_time: Out<cl_ulong>,
) -> Result<()> {
    let host_time = host_time.required("host_timestamp")?;
    device_time.required("device_timestamp")?.write(device.screen.timestamp());
    host_time.write(clock::now());
    Ok(())
}

#[apply(status)]
fn clGetHostTimer(_device: Arc<Device>, host_time: Out<cl_ulong>) -> Result<()> {
    host_time.required("host_timestamp")?.write(clock::now());
    Ok(())
}
