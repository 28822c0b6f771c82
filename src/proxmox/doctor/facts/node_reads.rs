use super::scan::Reader;
use super::{Fact, Need, NodeFacts};
use crate::model::{Error, Node, NodeStatus, Result, Text};
use crate::proxmox::client::{Client, Path, TaskQuery};
use crate::proxmox::wire::{Repositories, Subscription, Unit};

pub fn unread(why: &str) -> NodeFacts {
    NodeFacts {
        is_unread: true,
        running: Fact::missing(why),
        recent: Fact::missing(why),
        backup_tasks: Fact::missing(why),
        clock: Fact::missing(why),
        storage: Fact::missing(why),
        bridges: Fact::missing(why),
        thin_pools: Fact::missing(why),
        replication: Fact::missing(why),
        unusable_repositories: Fact::missing(why),
        certificates: Fact::missing(why),
        statistics_daemon: Fact::missing(why),
    }
}

pub async fn read(reader: &Reader<'_>, node: &Node, has_thin_pools: bool) -> NodeFacts {
    let (client, name) = (reader.client, &node.name);
    let (path, acl) = (|parts| Path::node(name).then(parts), format!("/nodes/{}", name.raw()));
    let thin_pools = async {
        match has_thin_pools {
            true => reader.read_with(Need::ThinPools, "/", "Sys.Audit", client.list(path("disks/lvmthin"))).await,
            false => Ok(Vec::new()).into(),
        }
    };
    let statistics_daemon = async {
        match node.status {
            NodeStatus::Unknown => {
                reader.read_with(Need::Services, &acl, "Sys.Audit", statistics_daemon(client, name)).await
            }
            _ => Fact::default(),
        }
    };
    let backup_tasks = client.node_tasks(name, TaskQuery::Backups);
    let repositories = unusable_repositories(client, name);
    let mut own = NodeFacts::default();
    tokio::join!(
        async { own.running = reader.read(Need::Tasks, client.node_tasks(name, TaskQuery::Running)).await },
        async { own.recent = reader.read(Need::Tasks, client.node_tasks(name, TaskQuery::Newest(500))).await },
        async { own.backup_tasks = reader.read_with(Need::Backups, &acl, "Sys.Audit", backup_tasks).await },
        async { own.storage = reader.read(Need::StorageState, client.list(path("storage"))).await },
        async { own.bridges = reader.read(Need::Bridges, client.bridge_names(name)).await },
        async { own.thin_pools = thin_pools.await },
        async { own.replication = reader.read(Need::Replication, client.list(path("replication"))).await },
        async {
            own.unusable_repositories = reader.read_with(Need::Repositories, &acl, "Sys.Audit", repositories).await
        },
        async { own.certificates = reader.read(Need::Certificates, client.list(path("certificates/info"))).await },
        async { own.statistics_daemon = statistics_daemon.await },
    );
    own
}

async fn unusable_repositories(client: &Client, node: &Text) -> Result<Vec<Text>> {
    let files = client.get::<Repositories>(Path::node(node).then("apt/repositories")).await?.enterprise_files();
    if files.is_empty() {
        return Ok(files);
    }
    let subscription: Subscription = client.get(Path::node(node).then("subscription")).await?;
    Ok(if subscription.status.raw().eq_ignore_ascii_case("active") { Vec::new() } else { files })
}

async fn statistics_daemon(client: &Client, node: &Text) -> Result<Text> {
    let services: Vec<Unit> = client.list(Path::node(node).then("services")).await?;
    let daemon = services.into_iter().find(|service| service.name.raw() == "pvestatd");
    daemon.and_then(|service| service.state.0).ok_or_else(|| Error::failed("it is not listed"))
}
