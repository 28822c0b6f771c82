//! Lets a trait with `async` methods be used as a trait object.

/// Declares `$object`, which has the methods of `$trait` with their futures boxed, and implements it for every `$trait`.
///
/// `#[async_trait]` does this too, but its lifetime bounds make the compiler prove anew for each method that the same
/// types are `Send`. For a trait with dozens of implementations, that takes a third of the time to check the crate.
macro_rules! boxed_trait {
    ($object:ident: $trait:ident {
        $(fn $plain:ident($($plain_argument:ident: $plain_type:ty),*) -> $plain_result:ty;)*
    } async<$life:lifetime> {
        $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*
    }) => {
        pub trait $object: Send + Sync {
            $(fn $plain(&self, $($plain_argument: $plain_type),*) -> $plain_result;)*
            $(fn $name<$life>(&$life self, $($argument: $type),*) -> futures_util::future::BoxFuture<$life, $result>;)*
        }

        impl<T: $trait> $object for T {
            $(fn $plain(&self, $($plain_argument: $plain_type),*) -> $plain_result {
                $trait::$plain(self, $($plain_argument),*)
            })*
            $(fn $name<$life>(&$life self, $($argument: $type),*) -> futures_util::future::BoxFuture<$life, $result> {
                Box::pin($trait::$name(self, $($argument),*))
            })*
        }
    };
}
pub(crate) use boxed_trait;
