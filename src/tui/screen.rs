//! The top-level screens, and the lists that each shows.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Screen {
    Overview,
    Guests,
    Nodes,
    Storage,
    Tasks,
    Doctor,
}

impl Screen {
    pub const ALL: [Self; 6] = [Self::Overview, Self::Guests, Self::Nodes, Self::Storage, Self::Tasks, Self::Doctor];

    /// Its id, its title, and its lists, of which the first starts with the focus.
    fn info(self) -> (&'static str, &'static str, &'static [PaneId]) {
        use PaneId::*;
        match self {
            Self::Overview => ("overview", "Overview", &[Guests, Findings, TasksInBrief, NodesInBrief, StorageInBrief]),
            Self::Guests => ("guests", "Guests", &[Guests]),
            Self::Nodes => ("nodes", "Nodes", &[Nodes]),
            Self::Storage => ("storage", "Storage", &[Storage]),
            Self::Tasks => ("tasks", "Tasks", &[Tasks]),
            Self::Doctor => ("doctor", "Doctor", &[Findings]),
        }
    }

    pub fn panes(self) -> &'static [PaneId] {
        self.info().2
    }

    pub fn id(self) -> &'static str {
        self.info().0
    }

    pub fn title(self) -> &'static str {
        self.info().1
    }
}

/// A list's place in `tables`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PaneId {
    Guests,
    Nodes,
    Storage,
    Tasks,
    NodesInBrief,
    StorageInBrief,
    TasksInBrief,
    /// It is no table, and has a view of its own.
    Findings,
}
