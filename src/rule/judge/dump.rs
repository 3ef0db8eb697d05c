//! The whole judge as JSON, until the host of installed hooks stores [`Saved`] itself.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use super::{Judge, Saved};
use crate::rule::record::Header;

impl Serialize for Judge {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (limits, mut all) = (self.governor.limits, json!(self.save()));
        all["limits"] = json!([limits.max_plan_updates, limits.on_loop, limits.on_stall]);
        (all["access"], all["salt"]) = (json!(self.access), json!(self.salt));
        all["workspace"] = json!(self.workspace);
        all.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Judge {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let all = Value::deserialize(deserializer)?;
        let read = || -> serde_json::Result<Self> {
            let (max_plan_updates, on_loop, on_stall) =
                Deserialize::deserialize(&all["limits"]).unwrap_or((2, Default::default(), None));
            let workspace = Deserialize::deserialize(&all["workspace"])?;
            let header =
                Header { max_plan_updates, on_loop, on_stall, workspace, ..Header::default() };
            let mut judge = Self::restore(Default::default(), &header, Saved::deserialize(&all)?);
            judge.access = Deserialize::deserialize(&all["access"])?;
            judge.salt = Deserialize::deserialize(&all["salt"])?;
            Ok(judge)
        };
        read().map_err(D::Error::custom)
    }
}
