//! `mysql()`, on its own MariaDB and on MySQL 8.

use crate::project::Project;
use crate::run;

/// As `mariadb-dump` writes it, saved on Windows.
const DUMP: &str = "\u{feff}/*M!999999\\- enable the sandbox mode */ \r
-- A dump; it's old\r
/*!40101 SET NAMES utf8mb4 */;\r
CREATE TABLE `log;` (id int auto_increment primary key, step text); # one; two\r
LOCK TABLES `log;` WRITE;\r
INSERT INTO `log;` (step) VALUES ('it\\'s;\r\n😀'), (\"-- a\");\r
UNLOCK TABLES;\r
DELIMITER ;;\r
/*!50003 CREATE*/ /*!50003 TRIGGER shout BEFORE INSERT ON `log;` FOR EACH ROW BEGIN\r
  SET NEW.step = upper(NEW.step);\r
END */;;\r
DELIMITER ;\r
SET foreign_key_checks = 0\r
";

/// As the tools take it that send a file whole.
const ROUTINE: &str = "-- migrate:up
create procedure steps(wanted int) begin
  if wanted > 0 then select step from `log;` order by id limit wanted; end if; -- that's all
end;
insert into `log;` (step) values (concat('checks ', @@foreign_key_checks + 0));
-- migrate:down
drop table `log;`;
";

const COMPOSE: &str = "
services:
  composed:
    image: ${REGISTRY}/mysql:1
    environment:
      MYSQL_ROOT_PASSWORD: unused
      MYSQL_DATABASE: blog
      MYSQL_USER: ann
      MYSQL_PASSWORD_FILE: /run/secrets/password
    secrets: [password]
secrets:
  password: { file: password.txt }
";

fn project(index: &str) -> Project {
    Project::empty()
        .file("forkspec/index.ts", index)
        .file("forkspec/tests/mysql.ts", include_str!("suites/mysql.ts"))
        .file("db/1.sql", DUMP)
        .file("db/2.sql", ROUTINE)
        .file("db/2.down.sql", "drop procedure steps")
        .file("db/3.sql", "")
}

#[test]
fn mariadb() {
    let project = project(include_str!("suites/mariadb.ts"))
        .file("broken/syntax/1.sql", "select '😀';\r\n\r\nselect '😀',\r\n  1 a frm t;")
        .file(
            "broken/twice/1.sql",
            "create table u (a int key);\n-- twice\ninsert into u values (1), (1);",
        )
        .file(
            "broken/open/1.sql",
            "create table v (a int);\nset autocommit = 0;\ninsert into v values (1);",
        )
        .file("broken/unfinished/1.sql", "select 1;\ncreate procedure p() begin select 1;")
        .file("broken/source/1.sql", "select 1;\nsource other.sql\n");
    let run = run(&project, &[], 6);
    let events = run.test("a parent leaves a transaction open")["events"].as_array().unwrap();
    let update = events.iter().find(|event| event["params"][0] == "parent").unwrap();
    assert_eq!(update["query"], "update seen set who = ? where id in (?, ?)");
    assert_eq!(update["rowCount"], 1);
    assert!(events.iter().all(|event| event["kind"] != "helper"), "{events:?}");
}

#[test]
fn stress_mysql_8() {
    let project = project(include_str!("suites/mysql-8.ts"))
        .file("compose.yaml", COMPOSE)
        .file("password.txt", "a password of more than twenty bytes\n");
    run(&project, &["mysql"], 7);
}
