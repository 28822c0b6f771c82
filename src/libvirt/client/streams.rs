//! Calls that carry data.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncSeekExt};

use super::{Client, READ_DEADLINE, permitted, within, writes};
use crate::libvirt::rpc::{Domain, Encode, Exchange, VolumeRef, procedures as call};
use crate::model::{Error, Result};
use crate::plan::{Context, Permit, Progress};
use crate::provision::fetch::local_fault;

/// An upload may take any time, as long as it makes progress.
const LONGEST_STALL: Duration = Duration::from_secs(300);
const WITH_HOLES: u32 = 1;

impl Client {
    /// A stretch of a volume's file, as it is stored. It is shorter where the file ends.
    pub async fn download(&self, volume: &VolumeRef, offset: u64, length: usize) -> Result<Vec<u8>> {
        let (connection, body) =
            (self.own_connection().await?, (volume.clone(), offset, length as u64, 0u32).encoded());
        let bytes = within(READ_DEADLINE, async {
            let (((), mut stream), mut bytes) = (connection.begin(call::DOWNLOAD.0, body).await?, Vec::new());
            while let Some(chunk) = stream.receive().await? {
                bytes.extend(chunk);
                if bytes.len() > length {
                    return Err(Error::failed("the daemon sent more of the volume than was asked for"));
                }
            }
            stream.finish().await.map(|()| bytes)
        })
        .await?;
        self.give_back(connection);
        Ok(bytes)
    }

    /// Fills a volume that is all zeros.
    pub async fn upload(
        &self,
        permit: &Permit,
        volume: &VolumeRef,
        file: std::fs::File,
        context: &Context,
    ) -> Result<()> {
        let (length, mut file) = (file.metadata().map_err(local_fault)?.len(), tokio::fs::File::from_std(file));
        file.rewind().await.map_err(local_fault)?;
        let body = permitted(permit, &writes::UPLOAD, &(volume.clone(), 0, length, WITH_HOLES))?;
        let connection = self.own_connection().await?;
        let ((), mut stream) = within(READ_DEADLINE, connection.begin(writes::UPLOAD.number, body)).await?;
        let (mut chunk, mut done) = (vec![0; Exchange::CHUNK], 0);
        while done < length {
            let chunk = &mut chunk[..(length - done).min(Exchange::CHUNK as u64) as usize];
            file.read_exact(chunk).await.map_err(local_fault)?;
            stream.check().await?;
            let sending = within(LONGEST_STALL, async {
                let is_hole = chunk.iter().all(|byte| *byte == 0);
                if is_hole { stream.out.send_zeros(chunk.len()).await } else { stream.out.send(chunk).await }
            });
            context.cancel.run_until_cancelled(sending).await.ok_or(Error::refused("cancelled"))??;
            let before = done * 100 / length;
            done += chunk.len() as u64;
            if done * 100 / length > before {
                (context.report)(Progress::Fraction(done as f64 / length as f64));
            }
        }
        within(LONGEST_STALL, stream.finish()).await
    }

    /// Opens the domain's first serial port. The console is released when the result is dropped.
    pub async fn open_console(&self, permit: &Permit, domain: &Domain) -> Result<Exchange> {
        let body = permitted(permit, &writes::OPEN_CONSOLE, &(domain.clone(), None, 0))?;
        let connection = self.own_connection().await?;
        within(READ_DEADLINE, connection.begin(writes::OPEN_CONSOLE.number, body)).await.map(|((), stream)| stream)
    }
}
