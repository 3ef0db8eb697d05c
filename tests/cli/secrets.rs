//! What a ledger keeps of a command.

use std::fs;

use crate::sandbox::Sandbox;

const PASSWORD: &str = "qzhunterwx";

/// `§` stands for the password, and `¶` for a line break.
const WITH_SECRETS: &str = r#"curl -su admin:§ x
curl -u §:x x
curl --cookie "sid=§" x
DBPASS=§ app
export API_TOKEN=$'§'
app -dsn 'root:§@tcp(db:3306)/app'
app "Server=h;Uid=a;Pwd=§;"
keytool -storepass §
python -c "os.environ['API_KEY']='§'"
twine upload -p §
vault login §
mysql -u root -p§ app
mysql --password=§
sshpass -p § ssh host
ssh host "app §"
docker login -u me -p §
docker run -e X=§ image
docker exec db redis-cli -a §
docker build --build-arg K=§ .
kubectl create secret generic a --from-literal=b=§
helm install a b --set db.p=§
terraform apply -var x=§
aws configure set aws_secret_access_key §
az login -u me -p §
gh secret set A --body §
git clone https://me:§@example.com/a.git
git push https://§@example.com/a.git
git -c http.extraHeader="X: §" fetch
git config user.p §
git commit -m §
npm config set //example.com/:_authToken §
npm publish --otp §
npm run deploy -- §
npx deploy §
pip install -i https://me:§@example.com/simple a
uv publish -p §
cargo login §
cargo run -- §
go run . §
make deploy P=§
pytest --db §
psql postgres://app:§@db/app
psql -c "ALTER USER a PASSWORD '§'"
redis-cli AUTH §
openssl enc -k § -in a.txt
openssl rsa -passin pass:§
gpg --passphrase § a.txt
unzip -P § a.zip
7z x -p§ a.zip
htpasswd -b users me §
smbclient -U me%§ share
java -Dp=§ -jar a.jar
curl https://example.com/hook/§
curl 'https://example.com/?k=§'
curl -H 'X-Thing: §' x
curl -d '{"p":"§"}' x
wget --password § x
echo § | sudo -S ls
echo me:§ | chpasswd
printf '%s' § > .env
sed -i 's/old/§/' .env
sudo -S ls <<< §
cat > .env <<END¶§¶END
env P=§ app
timeout 5 app §
bash -lc "app '§'"
find . -exec app § \;
ls | xargs app §
app $(cat a) §
app "$(echo "a; §")"
app `echo §`
A=(§ b)
P=§; app "$P"
app # §
app \¶ §
app "unclosed §
for p in §; do app; done
grep -r "password=§" .
grep -rn § .
grep -e "pw is §" -e a src
rg --regexp='a|§' src
rg -F '§1!'
cat a | grep §
git grep §
git log -S §
sort -§ a"#;

const EVERYDAY: &str = r#"cargo test -p tokenizer --lib parse::words 2>&1 | tail -20
cd web && npm run build:prod
git push -u origin fix/login
git diff --stat HEAD~2 -- src/auth.py
grep -rn "def login" src --include=*.py
rg -n token src/auth.py
rg "findUserById|fn parse_headers\(" backend web/ui
sed -n '10,40p' src/main.rs
find . -name '*.rs' -type f | xargs wc -l
python3 -m pytest tests/test_auth.py::test_login -k expired -q
CI=true timeout 60 go test ./... -run TestLogin
mkdir -p out/logs && cp notes out/logs
./scripts/deploy.sh --dry-run > out.log
bash -lc 'ls -la vendor'
mise run test:ci
gh pr view 1234
docker compose up -d
curl -s http://localhost:8080"#;

/// The ledger of a run in which each line is a shell step.
fn ledger(lines: &str) -> String {
    let sandbox = Sandbox::new();
    let commands = lines.lines().map(|line| line.replace('§', PASSWORD).replace('¶', "\n"));
    let script = r#"for command; do gov step shell -- "$command"; done"#;
    let mut run = sandbox.command(&["run", "--", "sh", "-ec", script, "sh"]);
    crate::sandbox::Ran::of(run.args(commands)).exits(0);
    let mut paths =
        fs::read_dir(sandbox.state.join("sessions")).unwrap().map(|it| it.unwrap().path());
    fs::read_to_string(paths.find(|path| path.is_file()).unwrap()).unwrap()
}

fn summaries(ledger: &str) -> Vec<String> {
    let records =
        ledger.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    records.filter_map(|record| Some(record["summary"].as_str()?.to_owned())).collect()
}

#[test]
fn no_form_of_command_brings_a_plain_password_into_the_ledger() {
    let ledger = ledger(WITH_SECRETS);
    assert_eq!(summaries(&ledger).len(), WITH_SECRETS.lines().count());
    let leaks = Vec::from_iter(ledger.lines().filter(|line| line.contains(&PASSWORD[2..8])));
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
fn everyday_commands_stay_readable() {
    let summaries = summaries(&ledger(EVERYDAY));
    assert_eq!(summaries, Vec::from_iter(EVERYDAY.lines()));
}

#[test]
fn what_is_left_out_is_marked() {
    let commands =
        "mysql -u root -p§ app\ncurl https://me:§@example.com/a?b\n# Why¶cd a¶cat > b <<E¶§¶E";
    let expected = ["mysql -u … -p… app", "curl https://example.com/…", "cd a; cat > b <<E …"];
    assert_eq!(summaries(&ledger(commands)), expected);
}
