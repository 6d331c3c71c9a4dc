//! The winsys's dma-bufs.

use std::os::fd::AsFd;

use trefoil_winsys_amdgpu::{Buffer, Heap, devices};

use crate::simulator::on_each;

#[test]
fn a_dma_buf_is_one_memory_however_often_it_is_imported() {
    on_each(&["gfx900,gfx1100"], |_| {
        let cards = devices();
        let (original, file) = Buffer::export(&cards[0], Heap::Gtt, 5000).unwrap();
        original.host().unwrap().write(4999, &[7]);

        let [first, second] = [(); 2].map(|()| Buffer::import(&cards[1], file.as_fd()).unwrap());
        assert_eq!((first.address(), first.size()), (second.address(), 8192));
        assert_eq!(Buffer::import(&cards[0], file.as_fd()).unwrap().address(), original.address());

        drop((first, second, original));
        let again = Buffer::import(&cards[0], file.as_fd()).unwrap();
        assert_eq!(again.size(), 8192);
        assert!(Buffer::import(&cards[0], tempfile::tempfile().unwrap().as_fd()).is_err());
    });
}
