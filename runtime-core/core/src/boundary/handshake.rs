//! Tells a loader's release from where it wants its tables, since every release gives the same version number.
//!
//! A loader's tables lie in one structure. The first is alike in every release that Urox serves, the distance from it
//! to the second names the release, and each later one has to be where that release has it.

use std::sync::Once;

use parking_lot::Mutex;
use urox_abi::*;

use crate::base::logging;

/// The first table of 2025.2 and older, of which only `urAdapterGet` is written.
const OLD_FIRST_TABLE: TableLayout = TableLayout { name: "Global", start: 0, length: 1 };

/// A release, and the part of its slots that may be written.
type Grant = (&'static Release, &'static TableLayout);

enum Handshake {
    NotStarted,
    Started { origin: usize },
    Told { origin: usize, release: &'static Release, missing: Vec<&'static str> },
    Refused(String),
}

/// That of the latest loader to ask.
static LATEST: Mutex<Handshake> = Mutex::new(Handshake::NotStarted);

impl Handshake {
    /// `settle` is offered the release, and answers with the one that the adapter serves.
    fn request(
        &mut self,
        name: &str,
        address: usize,
        settle: impl FnOnce(&Release) -> &'static Release,
    ) -> Option<Grant> {
        let first = &RELEASES[0];
        if name == OLD_FIRST_TABLE.name {
            *self = Self::Refused("it is from oneAPI 2025.2 or older".to_owned());
            return Some((first, &OLD_FIRST_TABLE));
        }
        if name == first.tables[0].name {
            *self = Self::Started { origin: address };
            return Some((first, &first.tables[0]));
        }
        let (Self::Started { origin } | Self::Told { origin, .. }) = *self else { return None };
        let distance = address.wrapping_sub(origin);
        let is_here = |table: &TableLayout| table.name == name && table.start * size_of::<usize>() == distance;
        let mut reason = format!("its {name} table is at byte {}, as in no release that Urox knows", distance as isize);
        if let Self::Started { .. } = self
            && let Some(release) = RELEASES.iter().rfind(|release| is_here(&release.tables[1]))
        {
            let served = settle(release);
            if served.slots == release.slots {
                let missing = release.tables[1..].iter().map(|table| table.name).collect();
                *self = Self::Told { origin, release, missing };
            } else {
                reason = format!("it is from oneAPI {release}, and this process already uses the adapter as {served}");
            }
        }
        if let Self::Told { release, missing, .. } = self
            && let Some(table) = release.tables.iter().find(|table| is_here(table))
        {
            missing.retain(|other| *other != name);
            return Some((release, table));
        }
        *self = Self::Refused(reason);
        None
    }

    fn problem(&self) -> Option<String> {
        match self {
            Self::Refused(reason) => Some(reason.clone()),
            Self::Told { missing, .. } => missing.first().map(|name| format!("it did not ask for the {name} table")),
            Self::NotStarted | Self::Started { .. } => Some("it did not ask for the tables in order".to_owned()),
        }
    }
}

/// What may be written to the table that a loader has at `address`, if anything.
pub fn request(name: &str, address: usize, settle: impl FnOnce(&Release) -> &'static Release) -> Option<Grant> {
    LATEST.lock().request(name, address, settle)
}

/// Whether the loader has had every table of one release. If not, this says why.
pub fn is_complete(backend: ur_backend_t) -> bool {
    let problem = LATEST.lock().problem();
    problem.inspect(|problem| explain(backend, problem)).is_none()
}

pub fn refuse_version(backend: ur_backend_t, ur_api_version_t(version): ur_api_version_t) {
    explain(backend, &format!("it asks for version {}.{} of the API", version >> 16, version & 0xffff));
}

fn explain(backend: ur_backend_t, problem: &str) {
    static SAID: Once = Once::new();
    SAID.call_once(|| {
        let name = format!("{backend:?}").trim_start_matches("UR_BACKEND_").to_lowercase();
        logging::warn(format_args!(
            "the {name} adapter offers no device to this SYCL runtime: {problem}. Urox serves oneAPI {}; \
             `urox doctor` says more",
            Release::served()
        ));
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORIGIN: usize = 0x10_000;

    /// Asks as a loader of `release` would, were its tables from `moved` on one slot further. Counts those granted.
    fn ask(handshake: &mut Handshake, release: &Release, moved: usize) -> usize {
        let granted = release.tables.iter().enumerate().filter_map(|(index, table)| {
            let address = ORIGIN + (table.start + usize::from(index >= moved)) * 8;
            let (_, granted) = handshake.request(table.name, address, |offered| &RELEASES[offered.index()])?;
            assert_eq!((granted.start, granted.length), (table.start, table.length));
            Some(())
        });
        granted.count()
    }

    #[test]
    fn each_release_gets_its_own_tables() {
        for release in RELEASES {
            let mut handshake = Handshake::NotStarted;
            assert_eq!(ask(&mut handshake, release, usize::MAX), release.tables.len());
            assert_eq!(handshake.problem(), None);
        }
    }

    #[test]
    fn nothing_is_written_from_the_first_table_that_is_out_of_place() {
        for release in RELEASES {
            for moved in 2..release.tables.len() {
                let mut handshake = Handshake::NotStarted;
                assert_eq!(ask(&mut handshake, release, moved), moved);
                assert!(handshake.problem().unwrap().contains(release.tables[moved].name));
            }
        }
    }

    #[test]
    fn a_loader_that_skips_a_table_is_refused() {
        let (mut handshake, release) = (Handshake::NotStarted, &RELEASES[0]);
        for table in release.tables.iter().filter(|table| table.name != "Queue") {
            handshake.request(table.name, ORIGIN + table.start * 8, |_| release);
        }
        assert_eq!(handshake.problem().unwrap(), "it did not ask for the Queue table");
    }

    #[test]
    fn a_second_loader_of_another_release_is_refused() {
        let (mut handshake, second) = (Handshake::NotStarted, &RELEASES[1]);
        for (index, table) in second.tables.iter().enumerate() {
            let grant = handshake.request(table.name, ORIGIN + table.start * 8, |_| &RELEASES[0]);
            assert_eq!(grant.is_some(), index == 0);
        }
        assert!(handshake.problem().unwrap().contains("already uses the adapter as 2025.3"));
    }
}
