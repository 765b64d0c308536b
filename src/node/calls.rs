//! The form in which calls are listed.

use serde::Deserialize;

use crate::base::{ErrorKind, Result};

/// Makes an enum of calls from a list of `Name { arguments } -> Answer = expression;`, where each `Answer`
/// implements the trait of that name. In JSON a call is `{ "name": { arguments } }`.
///
/// `answer` runs a call, given the values in parentheses, and `declare` writes the TypeScript for the enum
/// and for the interface of its answers. So a call cannot have one type in Rust and another in TypeScript.
macro_rules! calls {
    (
        $calls:ident($($given:ident: $given_type:ty),*) -> $answers:ident {
            $($name:ident { $($argument:ident: $argument_type:ty),* } -> $answer:ty = $body:expr;)*
        }
    ) => {
        #[derive(serde::Deserialize, ts_rs::TS)]
        #[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
        #[ts(optional_fields = nullable)]
        pub enum $calls {
            $($name { $($argument: $argument_type),* },)*
        }

        impl $calls {
            pub fn answer(self, $($given: $given_type),*) -> $crate::base::Result<super::reply::Reply> {
                match self {
                    $(Self::$name { $($argument),* } => <$answer as super::reply::Answer>::reply($body),)*
                }
            }

            pub fn declare(declarations: &mut super::declarations::Declarations) {
                declarations.add::<Self>();
                let answers = [$((stringify!($name), <$answer as super::reply::Answer>::declare(declarations))),*];
                declarations.add_answers(stringify!($answers), &answers);
            }
        }
    };
}

pub(super) use calls as define_calls;

pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json)
        .map_err(|error| ErrorKind::InvalidArgument.because(format!("Invalid argument: {error}")))
}
