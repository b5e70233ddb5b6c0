use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::*;

fn key(number: u32) -> Key {
    Key::new([&number.to_le_bytes()[..]])
}

fn cache(limit: u64) -> (Cache, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Cache::new(folder.path().join("cache"), limit), folder)
}

impl Cache {
    fn path(&self, key: &Key) -> PathBuf {
        self.folder.join(format!("{}.urox", key.0))
    }
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().mode() & 0o7777
}

#[test]
fn parts_of_a_key_do_not_run_together() {
    assert_ne!(Key::new([&b"ab"[..], b"c"]), Key::new([&b"a"[..], b"bc"]));
}

#[test]
fn a_damaged_misplaced_or_open_entry_is_a_miss() {
    let (cache, _folder) = cache(1 << 20);
    cache.put(&key(1), b"code").unwrap();
    assert_eq!(cache.get(&key(1)).unwrap(), b"code");
    let whole = fs::read(cache.path(&key(1))).unwrap();
    fs::copy(cache.path(&key(1)), cache.path(&key(2))).unwrap();
    assert_eq!(cache.get(&key(2)), None);
    for damaged in [&[][..], &whole[..9], &whole[1..], &[b"mode", &whole[4..]].concat()] {
        fs::write(cache.path(&key(1)), damaged).unwrap();
        assert_eq!(cache.get(&key(1)), None);
    }
    cache.put(&key(1), b"code").unwrap();
    set_mode(&cache.path(&key(1)), 0o666);
    assert_eq!(cache.get(&key(1)), None);
}

#[test]
fn stays_within_its_limit() {
    let (cache, _folder) = cache(200_000);
    for number in 0..1000 {
        cache.put(&key(number), &[7; 1000]).unwrap();
        assert!(cache.usage().unwrap().bytes <= cache.limit());
    }
    assert!(cache.usage().unwrap().entries > 100);
}

#[test]
fn racing_writers_never_show_half_an_entry() {
    let (cache, _folder) = cache(1 << 30);
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let cache = &cache;
            scope.spawn(move || {
                for _ in 0..20 {
                    cache.put(&key(0), &vec![writer; 100_000]).unwrap();
                    assert_eq!(cache.get(&key(0)).unwrap().len(), 100_000);
                }
            });
        }
    });
}

#[test]
fn of_those_who_ask_at_once_only_one_compiles() {
    let ((cache, _folder), made) = (cache(1 << 20), AtomicUsize::new(0));
    let make = || {
        made.fetch_add(1, Ordering::Relaxed);
        std::thread::sleep(Duration::from_millis(50));
        Ok::<_, ()>(b"code".to_vec())
    };
    std::thread::scope(|scope| {
        (0..8).for_each(|_| _ = scope.spawn(|| assert_eq!(cache.get_or_make(&key(0), true, make).unwrap(), b"code")));
    });
    assert_eq!((made.into_inner(), cache.usage().unwrap().entries), (1, 1));
}

#[test]
fn a_holder_that_stalls_dies_or_fails_keeps_nobody_waiting_for_good() {
    let (cache, _folder) = cache(1 << 20);
    let stalled = cache.turn_for(&key(0), Duration::ZERO).unwrap();
    assert!(cache.turn_for(&key(0), Duration::from_millis(20)).is_none());
    assert_eq!(cache.get_or_make(&key(0), false, || Err("made at once")), Err("made at once"));
    drop(stalled);
    let is_turn_free = || Err(cache.turn_for(&key(0), Duration::ZERO).is_some());
    assert_eq!(
        [false, true].map(|may_wait| cache.get_or_make(&key(0), may_wait, is_turn_free)),
        [Err(true), Err(false)]
    );

    // A process that is killed leaves its file, but not its lock.
    fs::write(cache.folder().join(format!("{}.lock.urox", key(0).0)), "").unwrap();
    assert!(cache.turn_for(&key(0), Duration::MAX).is_some());
    assert_eq!(cache.get_or_make(&key(0), true, || Err("refused")), Err("refused"));
    assert_eq!(cache.usage().unwrap().entries, 0);
}

#[test]
fn clearing_leaves_other_files() {
    let (cache, _folder) = cache(1 << 20);
    cache.put(&key(1), b"code").unwrap();
    fs::write(cache.folder().join("notes.txt"), "mine").unwrap();
    assert_eq!(cache.clear().unwrap().entries, 1);
    assert_eq!(fs::read_dir(cache.folder()).unwrap().count(), 1);
}

#[test]
fn nobody_else_can_read_it() {
    let (cache, _folder) = cache(1 << 20);
    cache.put(&key(1), b"code").unwrap();
    assert_eq!([mode(cache.folder()), mode(&cache.path(&key(1)))], [0o700, 0o600]);
}

#[test]
fn a_link_or_a_pipe_is_a_miss_and_is_replaced_without_being_followed() {
    let (cache, folder) = cache(1 << 20);
    let (entry, elsewhere) = (cache.path(&key(1)), folder.path().join("elsewhere"));
    cache.put(&key(1), b"code").unwrap();
    fs::rename(&entry, &elsewhere).unwrap();
    symlink(&elsewhere, &entry).unwrap();
    assert_eq!(cache.get(&key(1)), None);
    cache.put(&key(1), b"other").unwrap();
    assert!(fs::read(&elsewhere).unwrap().starts_with(b"code"));

    fs::remove_file(&entry).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, &entry, rustix::fs::Mode::RWXU).unwrap();
    assert_eq!(cache.get(&key(1)), None);
    cache.put(&key(1), b"code").unwrap();
    assert_eq!(cache.get(&key(1)).unwrap(), b"code");
}

#[test]
fn the_folder_itself_may_be_a_link() {
    let (cache, folder) = cache(1 << 20);
    cache.put(&key(1), b"code").unwrap();
    symlink(cache.folder(), folder.path().join("link")).unwrap();
    assert_eq!(Cache::new(folder.path().join("link"), 1 << 20).get(&key(1)).unwrap(), b"code");
}

#[test]
fn in_a_shared_folder_only_a_private_one_inside_it_is_used() {
    let (cache, folder) = cache(1 << 20);
    let own = cache.folder().join(format!("urox-{}", cache.user));
    cache.put(&key(1), b"planted").unwrap();
    set_mode(cache.folder(), 0o1777);
    assert_eq!(cache.get(&key(1)), None);
    cache.put(&key(1), b"code").unwrap();
    assert_eq!((cache.get(&key(1)).unwrap(), mode(&own)), (b"code".to_vec(), 0o700));

    let is_refused = || {
        let error = cache.put(&key(2), b"code").unwrap_err().to_string();
        cache.get(&key(1)).is_none() && cache.clear().is_err() && error.contains("only you can change")
    };
    set_mode(&own, 0o770);
    assert!(is_refused());
    set_mode(&own, 0o700);
    fs::rename(&own, folder.path().join("moved")).unwrap();
    symlink(folder.path().join("moved"), &own).unwrap();
    assert!(is_refused());
}

#[test]
fn another_users_folder_is_neither_read_nor_cleared() {
    let (owner, _folder) = cache(1 << 20);
    owner.put(&key(1), b"code").unwrap();
    let stranger = Cache { user: owner.user + 1, folder: owner.folder.clone(), ..owner };
    assert_eq!((stranger.get(&key(1)), stranger.clear().unwrap()), (None, Usage::default()));
    // The folder that this makes for the stranger has the wrong owner too.
    assert!(stranger.put(&key(1), b"other").is_err());
    assert_eq!(owner.get(&key(1)).unwrap(), b"code");
}

/// Only root could give the file away, so this asks for another user.
#[test]
fn another_users_entry_is_not_trusted() {
    let (cache, _folder) = cache(1 << 20);
    cache.put(&key(1), b"code").unwrap();
    let entry = fs::File::open(cache.path(&key(1))).unwrap();
    assert_eq!([cache.user, cache.user + 1].map(|user| folder::is_only_for(user, &entry).unwrap()), [true, false]);
}

#[test]
fn a_write_that_fails_leaves_nothing_behind() {
    let (cache, _folder) = cache(1 << 20);
    cache.put(&key(0), b"code").unwrap();
    fs::create_dir(cache.path(&key(1))).unwrap();
    assert!(cache.put(&key(1), b"code").is_err());
    assert_eq!(cache.usage().unwrap().entries, 1);
}
