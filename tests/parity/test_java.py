"""Maven and Gradle, on the host and in a box. Java ignores the proxy variables."""

import pytest

from tests.support.mirrors import DEBIAN_JARS, publish_jar

NAME = "mirror.test"
KNOWN = f"--add-host={NAME}:127.0.0.1"
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto"
COMPILER = DEBIAN_JARS / "org/apache/maven/plugins/maven-compiler-plugin"
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>test.shop</groupId><artifactId>shop</artifactId><version>1</version>
<properties>
  <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
</properties>
<dependencies><dependency>
  <groupId>test.shop</groupId><artifactId>greet</artifactId><version>1.0</version>
</dependency></dependencies></project>
"""
PROGRAM = """class Shop { public static void main(String[] arguments) throws Exception {
    System.out.write(Shop.class.getResourceAsStream("/greeting").readAllBytes());
    System.out.flush();
} }
"""


@pytest.fixture
def repository(twins, mirror):
    """Java takes its home from the account, and the host's resolver does not know the mirror."""
    publish_jar(mirror, NAME)
    hosts = twins.host.write("hosts", f"127.0.0.1 localhost {NAME}\n")
    options = f"-Duser.home={twins.host.home} -Djdk.net.hosts.file={hosts}"
    twins.host.env["JAVA_TOOL_OPTIONS"] = options
    return mirror.url(NAME, "/")


def test_maven_gets_its_plugin_and_a_library_from_the_users_mirror(twins, repository):
    twins.need("mvn", "javac")
    jars = sorted(COMPILER.glob("*/*.jar")) or pytest.skip("needs Maven's compiler plugin")
    entry = f"<id>company</id><mirrorOf>*</mirrorOf><url>{repository}</url>"
    twins.write(
        ".m2/settings.xml", f"<settings><mirrors><mirror>{entry}</mirror></mirrors></settings>"
    )
    twins.write("shop/.mvn/jvm.config", QUICK_START)
    twins.write("shop/pom.xml", POM)
    twins.write("shop/src/main/java/Shop.java", PROGRAM)
    build = f"mvn -B -q org.apache.maven.plugins:{COMPILER.name}:{jars[-1].parent.name}:compile"
    run = "java -cp target/classes:$HOME/.m2/repository/test/shop/greet/1.0/greet-1.0.jar Shop"
    assert twins.compare(KNOWN, "--allow=maven", run=f"{build} >&2; {run}")["run"] == "hello"
    assert twins.offline(f"{build} --offline >&2 && {run}", "maven") == "hello"


def test_gradle_gets_a_library_from_the_mirror_in_the_users_init_script(twins, repository):
    twins.need("gradle", "java")
    source = f"maven {{ url = '{repository}'; allowInsecureProtocol = true }}"
    twins.write(".gradle/init.d/mirror.gradle", f"allprojects {{ repositories {{ {source} }} }}")
    twins.write("shop/settings.gradle", "")
    twins.write("shop/gradle.properties", f"org.gradle.jvmargs={QUICK_START}")
    twins.write(
        "shop/build.gradle",
        "configurations { used }\ndependencies { used 'test.shop:greet:1.0' }\n"
        "println configurations.used.singleFile.name\ntasks.register('nothing')\n",
    )
    said = twins.compare(KNOWN, "--allow=gradle", resolve="gradle -q --no-daemon nothing")
    assert said["resolve"] == "greet-1.0.jar"
